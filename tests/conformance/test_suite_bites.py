"""The conformance suite must fail on the mistakes that it exists to catch."""

import shutil

import pytest

from tests.conformance import test_history, test_ordering
from tests.conformance.targets import SETTINGS
from tests.harness import new_id, render
from tests.harness.projects import AGENTS

MISTAKES = {
    "shared agent": test_history.test_isolation_between_sessions,
    "fresh session per request": test_history.test_recall_each_message_once_and_in_order,
    "doubled history": test_history.test_recall_each_message_once_and_in_order,
    "dropped tool state": test_history.test_state_outlasts_the_window,
    "FIFO eviction": test_ordering.test_bounded_by_evicting_the_least_recently_used,
    "no lock": test_ordering.test_order_of_arrival_with_a_bounded_queue,
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_the_suite_catches(serve, model, mistake):
    check, project = MISTAKES[mistake], render().with_agent("probe")
    shutil.copy(AGENTS / "mistaken_main.py", project.path / "app/main.py")
    server = serve(project, MISTAKE=mistake, **SETTINGS)
    server.http.headers["Authorization"] = "Bearer key-of-ana"
    assert server.ask(model.script("it looks fine"), new_id())["result"] == "it looks fine"
    wanted = check.__code__.co_varnames[: check.__code__.co_argcount]
    given = {"server": server, "model": model, "session": new_id()}
    with pytest.raises(AssertionError) as caught:
        check(*(given[name] for name in wanted))
    assert caught.traceback[-1].name == check.__name__  # its own assertion, not a crashed turn
