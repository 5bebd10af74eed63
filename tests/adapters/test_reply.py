"""The order of a reply's text, and what readers are told when a filter changes it."""

import json

import pytest

from app.server.adapters.reply import Reply
from app.server.core.events import Reasoning, Replace, Speaker, Text, ToolCall, ToolResult

CALL = ToolCall("1", "look", {})


def shown(events):
    """The text that a client has after these events."""
    text = ""
    for event in events:
        if isinstance(event, Text | Replace):
            text = text + event.text if isinstance(event, Text) else event.text
    return text


def test_one_speaker_streams_and_the_others_follow():
    reply = Reply((sent := []).append)
    for name, text in ("a", "One"), ("b", "Uno"), ("a", " two"), ("b", " dos"):
        reply.say(text, name, name)
    assert sent == [Speaker("a"), Text("One"), Text(" two")]
    reply.end("Uno dos", "b", "b")
    reply.end("One two", "a", "a")
    assert sent[3:] == [Speaker("b"), Text("\n\nUno dos")]
    assert (reply.close(), reply.recorded()) == ("Uno dos", [Text("One two\n\nUno dos")])


def test_a_filter_replaces_what_was_sent_and_what_is_recorded():
    reply = Reply((sent := []).append)
    reply.end("Account 4417. ", "first")
    reply.call(CALL)
    reply.result("1", "found")
    reply.say("Done", "second")
    reply.revise("Account [hidden]. ", "first")
    reply.say(".", "second")
    assert shown(sent) == "Account [hidden]. Done."
    assert reply.close() == "Done."
    result = ToolResult("1", "found")
    assert reply.recorded() == [Text("Account [hidden]. "), CALL, result, Text("Done.")]


def test_a_message_that_ends_as_it_streamed_is_not_sent_twice():
    reply = Reply((sent := []).append)
    reply.say("Hel")
    reply.end("Hello")
    assert sent == [Text("Hel"), Text("lo")]


def test_held_text_goes_out_only_as_the_filters_left_it():
    reply = Reply((sent := []).append, hold=True)
    reply.say("Account 4417.")
    reply.end("Account [hidden].")
    reply.call(CALL)
    reply.result("1", "Account 4417")
    reply.revise_result("1", "Account [hidden]")
    assert sent == []
    reply.close()
    assert sent == [Text("Account [hidden]."), CALL, ToolResult("1", "Account [hidden]")]


@pytest.mark.parametrize("has_filters", [False, True])
def test_reasoning_goes_out_only_if_no_filter_could_object(has_filters):
    reply = Reply((sent := []).append, hold=True)
    if has_filters:
        reply.hold_for_filters()
    reply.think("It is 4417.")
    reply.end("Done.")
    reply.close()
    assert sent == [*[Reasoning("It is 4417.")] * (not has_filters), Text("Done.")]


def test_what_a_pause_withholds_opens_the_next_reply_as_its_filters_leave_it():
    paused, gated = Reply((sent := []).append, hold=True), ToolCall("2", "pay", {})
    paused.end("Account 4417. ", "first")
    paused.call(CALL)
    paused.result("1", "4417")
    paused.call(gated)
    withheld = json.loads(json.dumps(paused.withhold()))
    paused.close()
    assert sent == paused.recorded() == [gated]

    reply = Reply((sent := []).append, [gated], withheld=withheld)
    reply.result("2", "Paid.")
    reply.end("Done.", "second")
    assert (sent, reply.messages()["first"]) == ([], "Account 4417. ")
    reply.revise("Account [hidden]. ", "first")
    reply.revise_result("1", "[hidden]")
    assert reply.close() == "Done."
    earlier = [Text("Account [hidden]. "), CALL, ToolResult("1", "[hidden]")]
    assert sent == reply.recorded() == [ToolResult("2", "Paid."), *earlier, Text("Done.")]
