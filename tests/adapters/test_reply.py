"""The order of a reply's text, and what readers are told when a filter changes it."""

from app.server.adapters.reply import Reply
from app.server.events import Replace, Speaker, Text, ToolCall, ToolResult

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
    assert sent == [CALL]
    reply.close()
    assert sent == [CALL, Text("Account [hidden].")]
