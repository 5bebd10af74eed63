"""A conversation that outgrows the model's context goes on."""

import json
import re

import pytest
from starlette.responses import Response

from tests.alive.pairs import PAIRS, Pair, having, on, on_each
from tests.harness import Call, Reply, error_code
from tests.harness.service import WIRES
from tests.harness.wires.bedrock import Invoke

WINDOW, PADDING = 3000, 1200  # in tokens and in characters: about seven turns fit
MARK = re.compile("cut|truncat|omitted|left out", re.I)


def styles(pair):
    if pair.wire == "chat":
        return ["usual", "vllm", "llama.cpp"]
    return ["usual"] if pair.wire in ("anthropic", "gemini") else ["usual", "in_stream"]


def fill(chat):
    for _ in range(5):
        chat.talk(padding=PADDING)
        assert chat.verdicts() == [None]


def assert_newest_whole_turns(chat):
    seen = chat.seen()
    assert seen == chat.saved[-len(seen) :]
    messages = [message for message in chat.requests()[-1].messages if message.role != "system"]
    assert messages[0].text == seen[0]
    said = [message.text for message in messages]
    assert all(chat.answers[prompt] in said for prompt in seen[:-1] if prompt in chat.answers)


@on_each("style", styles)
def test_the_oldest_turns_are_dropped(stage, style):
    chat = stage.chat(window=WINDOW, overflow=style)
    chat.note()
    refused = 0
    for _ in range(25 if style == "llama.cpp" else 15):
        reply = chat.talk(padding=PADDING)
        assert_newest_whole_turns(chat)
        assert len(chat.seen()) > 1
        if "overflow" in chat.verdicts():
            refused += 1
            assert reply.get("warnings")
    assert 1 <= refused <= 3, "what fitted must be remembered"
    assert chat.notes() == ["milk"]
    assert chat.transcript("user") == chat.saved


@on(PAIRS)
def test_the_call_is_repeated_and_not_the_turn(stage):
    chat = stage.chat(window=WINDOW)
    fill(chat)
    reply = chat.ask(Call("read", {"lines": 600}), "Read.")
    assert (reply["result"], chat.runs()) == ("Read.", ["read 600"])
    assert chat.verdicts()[:2] == [None, "overflow"]
    assert_newest_whole_turns(chat)
    assert reply["tool_calls"][0]["result"].strip() in chat.results_seen()[-1][2]
    assert reply.get("warnings")
    chat.talk()
    assert_newest_whole_turns(chat)


@on(PAIRS)
def test_a_result_that_cannot_fit_is_cut_for_the_model(stage):
    chat = stage.chat(window=WINDOW)
    chat.note()
    reply = chat.ask(Call("read", {"lines": 5000}), "Read.")
    assert (reply["result"], chat.runs()) == ("Read.", ["read 5000"])
    _, _, seen = chat.results_seen()[-1]
    assert "row000000 row000001" in seen
    assert MARK.search(seen), seen[-200:]
    assert reply.get("warnings")
    assert reply["tool_calls"][0]["result"].count("row") == 5000
    assert chat.transcript("tool")[-1].count("row") == 5000
    assert chat.notes() == ["milk"]


@on(PAIRS)
def test_a_prompt_that_cannot_fit_costs_no_history(stage):
    chat = stage.chat(window=WINDOW)
    chat.note()
    chat.talk(padding=PADDING)
    assert error_code(chat.post(padding=WINDOW * 5)) == (400, "context_overflow")
    chat.goes_on()


@on(having("anthropic", "bedrock"))
def test_a_cut_does_not_jam_thinking_that_is_bound_to_its_prefix(stage):
    chat = stage.chat(window=WINDOW, binds_thinking=True)
    verdicts = []
    for number in range(10):
        steps = Reply(calls=[Call("ring")], thinks=True), Reply(f"Rang {number}.", thinks=True)
        assert chat.ask(*steps, padding=PADDING)["result"] == f"Rang {number}."
        assert chat.runs() == ["ring"]
        assert_newest_whole_turns(chat)
        verdicts += chat.verdicts()
    assert set(verdicts) == {None, "overflow"}


@pytest.fixture
def reword(monkeypatch):
    """`reword(write)` has the model report an overflow with `write(wire)`."""

    def reword(write):
        for wire in *WIRES.values(), Invoke:
            monkeypatch.setattr(wire, "overflow", lambda *_, wire=wire: write(wire))

    return reword


@on(PAIRS)
def test_unknown_words_neither_jam_the_session_nor_cost_its_history(stage, reword):
    reword(lambda wire: wire.invalid("Zu viel Text."))
    chat = stage.chat(window=WINDOW)
    chat.note()
    for _ in range(3):
        reply = chat.talk(padding=PADDING * 3)
        assert_newest_whole_turns(chat)
    assert reply["warnings"] and chat.seen() != chat.saved
    chat.change(window=None)
    chat.goes_on()
    assert [tool for tool, _, _ in chat.results_seen()] == ["add_note"]


@on(having("responses"))
def test_a_request_that_is_too_large_for_a_minutes_allowance(stage, reword):
    said = "Request too large for gpt-5.6 on tokens per min (TPM): Limit 3000, Requested 3100."
    error = {"code": "rate_limit_exceeded", "message": said}
    events = [
        {"type": "error", "error": error},
        {"type": "response.failed", "response": {"status": "failed", "error": error}},
    ]
    stream = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
    reword(lambda _: Response(stream, media_type="text/event-stream"))
    chat = stage.chat(window=WINDOW)
    for _ in range(2):
        chat.talk(padding=PADDING * 5)
    assert chat.verdicts() == ["overflow", None]


@on([Pair("strands", "openai")])
def test_an_overflow_that_passes_for_an_outage_costs_one_turn(stage, reword):
    reword(lambda _: Response("Internal error.", 500, {"x-should-retry": "false"}))
    chat = stage.chat(window=WINDOW)
    chat.talk(padding=PADDING * 5)
    assert error_code(chat.post(padding=PADDING * 5)) == (502, "turn_failed")
    assert chat.talk(padding=PADDING * 5)["warnings"]
