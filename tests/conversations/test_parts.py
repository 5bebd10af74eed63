"""The service's parts, each by itself."""

import ast

import pytest

from app.server.conversations.addresses import Address
from app.server.conversations.pointers import beside
from app.server.conversations.refusals import Refusals
from app.server.conversations.retries import Retries, Sent, UnsafeRetryError
from app.server.core.errors import GuardrailError
from app.server.core.events import Prompt
from app.server.sessions.formats import Head
from app.server.stores.contract import Key
from tests.harness import ROOT
from tests.turns.in_process import make_server, start


def test_no_protocol_touches_a_head():
    paths = list((ROOT / "tests/in_place/app/server/protocols").rglob("*.py"))
    found = [
        f"{path.parent.name}/{path.name}:{node.lineno}"
        for path in paths
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if (isinstance(node, ast.Attribute) and node.attr == "head")
        or (isinstance(node, ast.alias) and node.name == "Head")
    ]
    assert paths
    assert found == []


@pytest.mark.parametrize("session_id", ["a", "é_1_ /", "x" * 256])
def test_an_address_leads_back_to_its_turn_under_its_own_prefix(session_id):
    address = Address.new(Key("ana", session_id), 12, "task_")
    assert Address.of("ana", address.id, "task_") == address
    assert Address.of("ben", address.id, "task_").key.user == "ben"
    for other in (address.id[:-1], address.id.replace("task_", "resp_"), "task_A_1_" + "0" * 16):
        assert Address.of("ana", other, "task_") is None


@pytest.mark.parametrize(
    ("sent", "turn"),
    [(Sent("d"), None), (Sent("d", is_retry=True), 1), (Sent("d", "k"), 2), (Sent("d", "j"), None)],
)
def test_the_same_words_are_a_repeat_only_if_their_client_says_so(sent, turn):
    assert sent.answered_by(Head(tip=3, idempotency={"d": ("d", 1), "k": ("d", 2)})) == turn


def test_a_retry_that_may_be_of_an_earlier_request_is_refused():
    with pytest.raises(UnsafeRetryError):
        Sent("d", is_retry=True).answered_by(Head(tip=3, idempotency={"d": ("d", 1)}), True)


async def test_a_key_leads_to_its_first_session_in_any_process_until_that_is_deleted():
    server, sent = make_server(), Sent("d", "k")
    for found in ("one", "two", None):
        assert await Retries(server).session_for("ana", sent, "", found, True) == "one"
    assert await Retries(server).session_for("ben", sent, "", "two", True) == "two"
    await server.sessions.delete(Key("ana", "one"))
    assert await Retries(server).session_for("ana", sent, "", "two", True) == "two"


@pytest.mark.parametrize("thread", [None, "a"])
async def test_a_refusal_lasts_as_long_as_its_session(thread):
    server, messages = make_server(), [Prompt.of("bad"), Prompt.of("good")]
    refusals = Refusals(server.sessions, "ana", thread)
    await refusals.sift(messages[:1])
    (turn := start(server, "a", "bad")).stop(GuardrailError())
    await refusals.note(turn)
    assert await refusals.sift(messages) == [False, True]
    assert await refusals.sift(messages[::-1]) == [True, True]
    assert await Refusals(server.sessions, "ben", thread).sift(messages) == [True, True]
    await server.sessions.delete(turn.key)
    assert await refusals.sift(messages) == [True, True]


async def test_a_threads_refusals_are_read_as_043b50d_stored_them():
    sessions = make_server().sessions
    await sessions.values.update(beside(Key("ana", "a")), lambda _: {"ag_ui": ["mark"]})
    assert list(await Refusals(sessions, "ana", "a").known()) == ["mark"]
