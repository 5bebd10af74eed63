"""The conformance suite must fail on the mistakes that it exists to catch."""

import pytest

from tests.conformance import test_history, test_ordering
from tests.conformance.targets import SETTINGS
from tests.harness import new_id, render

TRANSACTION = "app/server/turns/transaction.py"
MISTAKES = {
    "shared agent": (
        test_history.test_isolation_between_sessions,
        (TRANSACTION, "state=snapshot.native,", 'state=globals().get("LAST"),'),
        (TRANSACTION, "native = outcome.state", 'native = globals()["LAST"] = outcome.state'),
    ),
    "fresh session per request": (
        test_history.test_recall_each_message_once_and_in_order,
        (TRANSACTION, "state=snapshot.native,", "state=None,"),
    ),
    "doubled history": (
        test_history.test_recall_each_message_once_and_in_order,
        ("app/server/adapters/contract.py", "return list(history)\n", "return list(history) * 2\n"),
    ),
    "dropped tool state": (
        test_history.test_state_outlasts_the_window,
        (TRANSACTION, "state=snapshot.state,", "state={},"),
    ),
    "FIFO eviction": (
        test_ordering.test_bounded_by_evicting_the_least_recently_used,
        ("app/server/stores/cache.py", "self._entries.move_to_end(key)", "pass"),
        (
            "app/server/stores/cache.py",
            "        self.pop(key)\n",
            "        self.size -= self._entries.get(key, (0, 0))[1]\n",
        ),
    ),
    "no lock": (
        test_ordering.test_order_of_arrival_with_a_bounded_queue,
        ("app/server/sessions/leases.py", "async with line.lock:", "if True:"),
        (
            "app/server/stores/memory/store.py",
            "if key in self._leases:\n            return None",
            "pass",
        ),
        ("app/server/stores/memory/store.py", "raise LeaseLostError", "pass"),
    ),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_the_suite_catches(serve, model, mistake):
    check, *edits = MISTAKES[mistake]
    project = render().with_agent("probe")
    for edit in edits:
        project = project.edited(*edit)
    server = serve(project, **SETTINGS)
    server.http.headers["Authorization"] = "Bearer key-of-ana"
    assert server.ask(model.script("it looks fine"), new_id())["result"] == "it looks fine"
    wanted = check.__code__.co_varnames[: check.__code__.co_argcount]
    given = {"server": server, "model": model, "session": new_id()}
    with pytest.raises(AssertionError) as caught:
        check(*(given[name] for name in wanted))
    assert caught.traceback[-1].name == check.__name__  # its own assertion, not a crashed turn
