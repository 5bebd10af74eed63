"""Agent Framework: middleware takes effect however it is written, and holds the reply back."""

import json
import re

import pytest

from tests.faithful import Approve, Call, Respond, on
from tests.harness import Gate, error_code, say
from tests.harness.texts import mentions

pytestmark = on("maf")
NUMBER = "4417-2290-8831"
RUN_ONCE = [
    *("in_an_object", "whole", "unless_streamed", "result_hook", "update_hook", "two_hooks"),
    *("for_both", "unless_a_stream", "only_watches_a_stream", "by_exact_type"),
    *("by_exact_type_if_any", "reads_then_tests_the_type", "tests_the_type_then_reads"),
]
RUN_AGAIN = [
    *("hook_on_the_stream", "wraps_the_stream", "if_streamed", "unless_whole"),
    *("insists_on_a_stream", "by_the_streams_exact_type"),
    *("logs_unless_streamed", "logs_unless_a_stream"),
]


def using(idiom, place="agent"):
    return {"context": {"idiom": idiom, "place": place}}


def kinds(frames):
    return [frame["type"] for frame in frames if isinstance(frame, dict) and "type" in frame]


@pytest.mark.parametrize("agent", ["idioms", "idioms_checked", "idioms_live"])
@pytest.mark.parametrize("place", ["agent", "chat", "provider"])
def test_every_idiom_redacts(site, agent, place):
    chat = site.chat(agent)
    for idiom in RUN_ONCE + RUN_AGAIN:
        frames = chat.stream("My account?", f"It is {NUMBER}.", **using(idiom, place))
        assert (chat.reply["result"], chat.reply["output"]) == ("It is [hidden].",) * 2, idiom
        assert NUMBER not in json.dumps(chat.transcript()), idiom
        runs = 1 if idiom in RUN_ONCE else 2
        assert (len(chat.questions), len(chat.runs)) == (1, runs), idiom
        if agent == "idioms_live":
            assert "replace" in kinds(frames), idiom
        else:
            assert not mentions(json.dumps(frames), "4417"), idiom


@pytest.mark.parametrize("agent", ["idioms", "looping"])
def test_a_provider_may_change_the_response(site, agent):
    chat = site.chat(agent)
    frames = chat.stream("My account?", f"{NUMBER} DONE", **using(None, "after_run"))
    assert (chat.reply["result"], "4417" in json.dumps(frames)) == ("[hidden] DONE", False)


@pytest.mark.parametrize("place", ["agent", "chat"])
def test_a_gate_refuses_before_anything_is_sent(site, place):
    chat = site.chat("idioms")
    frames = chat.stream("My account?", f"It is {NUMBER}.", **using("gate", place))
    assert "guardrail_tripped" in json.dumps(frames)
    assert not mentions(json.dumps(frames), "4417")


@pytest.mark.parametrize("idiom", ["asserts", "asserts_on_the_stream", "faulty"])
def test_a_filter_that_fails_is_not_taken_to_want_another_form(site, idiom):
    frames = site.chat("idioms").stream("My account?", f"It is {NUMBER}.", **using(idiom))
    assert ("error" in frames[-1], "4417" in json.dumps(frames)) == (True, False)


def test_a_reader_that_was_not_written_for_a_stream_does_not_fail_on_one(site):
    assert site.chat("idioms").ask("Hello", "Hi.", **using("notes_the_form"))["result"] == "Hi."


def test_middleware_that_only_reads_the_response_runs_once(site):
    chat = site.chat("idioms")
    chat.ask("Hello", "Hi.", **using("counts_tokens"))
    assert [name for name, _ in chat.runs] == ["middleware", "counted"]


def test_a_change_that_comes_too_late_fails_the_turn(site):
    response = site.chat("idioms").post("Hello", **using("streamed_input"))
    assert (error_code(response), "context.stream" in response.text) == ((502, "turn_failed"), True)


@pytest.mark.parametrize(
    ("idiom", "arguments", "result"),
    [
        ("in_calls", {"account": "[hidden]"}, "Account [hidden]"),
        ("in_an_object", {}, "(The agent's middleware left this result out.)"),
    ],
)
def test_calls_are_shown_as_the_filter_left_them(site, idiom, arguments, result):
    chat = site.chat("idioms")
    frames = chat.stream("Look", Call("lookup", {"account": NUMBER}), "Found.", **using(idiom))
    [call] = chat.reply["tool_calls"]
    assert (call["arguments"], call["result"], chat.reply["result"]) == (
        arguments,
        result,
        "Found.",
    )
    assert not mentions(json.dumps([frames, chat.transcript()]), "4417")


def test_a_question_is_shown_as_the_filter_left_it(site):
    chat = site.chat("idioms")
    frames = chat.stream("Ask", Call("ask", {"text": f"Is it {NUMBER}?"}), **using("in_calls"))
    assert chat.pauses[0]["question"] == {"text": "Is it [hidden]?"}
    assert not mentions(json.dumps([frames, chat.transcript()]), "4417")


@pytest.mark.parametrize("idiom", ["in_an_object", "whole", "update_hook", "result_hook"])
def test_a_pause_outlasts_the_filter_of_the_text_before_it(site, idiom):
    chat = site.chat("idioms")
    frames = chat.stream("Pay", say(f"To {NUMBER}?", Call("refund", {"amount": 5})), **using(idiom))
    assert (chat.reply["result"], chat.pauses[0]["arguments"]) == ("To [hidden]?", {"amount": 5})
    frames += chat.stream(Approve(f"Paid to {NUMBER}."), **using(idiom))
    assert chat.reply["result"] == "Paid to [hidden]."
    assert chat.runs.count(["refund", {"amount": 5}]) == 1
    assert not mentions(json.dumps([frames, chat.transcript()]), "4417")


def test_a_filter_that_a_provider_adds_holds_that_turn(site):
    chat = site.chat("late_filter")
    chat.ask("Ask me", Call("ask"))
    frames = chat.stream(Respond("Go on", f"It is {NUMBER}."), context={"guest": True})
    assert (chat.reply["result"], "4417" in json.dumps(frames)) == ("It is [hidden].", False)
    assert kinds(frames).count("tool_result") == 1


def test_text_before_a_pause_waits_for_a_step_that_may_refuse_it(site):
    chat, refund = site.chat("checked_later"), Call("refund", {"amount": 5})
    assert chat.ask("Pay", say("Paying.", refund))["result"] == ""
    assert chat.answer(Approve(" Done."))["result"] == "Paying. Done."
    frames = chat.stream("Again", say(f"To {NUMBER}.", refund)) + chat.stream(Approve("A fraud."))
    assert "error" in frames[-1]
    assert not mentions(json.dumps([frames, chat.transcript()]), "4417")


def test_an_aggregator_is_a_filter_of_the_team(site):
    chat = site.chat("gathered")
    frames = chat.stream("My account?", NUMBER, NUMBER, context={"as": "text"})
    assert (chat.reply["result"], "4417" in json.dumps(frames)) == ("[hidden]", False)
    frames = chat.stream("My account?", NUMBER, NUMBER, context={"as": "raw message"})
    assert "last step" in json.dumps(frames)
    assert not mentions(json.dumps(frames), "4417")


@pytest.mark.parametrize("agent", ["plain", "late_filter", "sequential", "handoff", "idioms_live"])
def test_text_goes_out_while_the_model_is_at_work(site, agent):
    chat, gate = site.chat(agent), Gate()
    site.model.cue([say("One moment.", Call("today")), gate])
    headers = {"Authorization": f"Bearer key-of-{chat.user}"}
    body = {"prompt": "Hello", "stream": True}
    with site.server.http.stream(
        "POST", f"/{agent}/invocations", json=body, headers=headers
    ) as sent:
        lines = sent.iter_lines()
        assert any("One" in line for line in lines)
        gate.wait()
        gate.open()
        assert any('"status"' in line for line in list(lines))


def test_start_up_names_what_holds_a_reply(site):
    site.chat("plain")
    said = "".join(re.findall(r"replies are held.*", site.server.log))
    for name in (
        "the middleware hide_accounts of the agent teller",
        "the middleware police of the agent teller",
        "the context provider Names of the agent seller",
        "the step censor of the workflow",
        "the client Provider of the agent",
    ):
        assert name in said
    assert not re.search("forecaster|triage|poet|editor|skipper|lead", said, re.IGNORECASE)
