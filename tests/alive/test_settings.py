"""The settings that bound what a model is sent."""

import pytest

from tests.alive.pairs import Pair, on
from tests.alive.test_overflow import MARK, assert_newest_whole_turns
from tests.harness import Call, Reply, Tokens, error_code
from tests.harness.service import size

HISTORY_TOKENS, RESULT_BYTES, TURN_TOKENS = 2000, 1000, 50_000
pytestmark = on([Pair("strands", "bedrock"), Pair("langgraph", "openai"), Pair("maf", "gemini")])


@pytest.fixture
def stage(start, pair):
    return start(
        pair,
        AGENT_HISTORY_TOKENS=HISTORY_TOKENS,
        AGENT_MAX_TOOL_RESULT_BYTES=RESULT_BYTES,
        AGENT_MAX_TURN_TOKENS=TURN_TOKENS,
    )


def test_history_tokens(stage):
    chat = stage.chat(window=10**6)  # so that the model reports true sizes
    chat.note()
    sizes = []
    for _ in range(15):
        chat.talk(padding=1200)
        assert_newest_whole_turns(chat)
        assert len(chat.seen()) > 1
        sizes.append(size(chat.requests()[-1]))
    # The budget is an estimate, and covers neither the tools nor the prompt.
    assert HISTORY_TOKENS / 2 < max(sizes) < sizes[0] + HISTORY_TOKENS * 1.2
    assert chat.notes() == ["milk"]
    assert chat.transcript("user") == chat.saved


def test_max_tool_result_bytes(chat):
    reply = chat.ask([Call("read", {"lines": 50}), Call("read", {"lines": 300})], "Read.")
    assert [call["result"].count("row") for call in reply["tool_calls"]] == [50, 300]
    (_, _, short), (_, _, long) = shown = chat.results_seen()
    assert (short.count("row"), MARK.search(short)) == (50, None)
    assert RESULT_BYTES / 20 <= long.count("row0") <= RESULT_BYTES / 10
    assert MARK.search(long), long
    chat.talk()
    assert chat.results_seen() == shown


def test_max_turn_tokens(chat):
    def costly():
        return Reply(calls=[Call("ring")], tokens=Tokens(input=20_000, output=10_000))

    for _ in range(2):  # each turn has the whole allowance
        assert chat.ask(costly(), "Rang.")["result"] == "Rang."
    assert error_code(chat.post(costly(), costly(), costly())) == (502, "token_limit")
    assert len(chat.requests()) == 2
    chat.runs()
    chat.goes_on()
