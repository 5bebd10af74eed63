"""A reader that goes on from any position gets the turn's final text, and each call once."""

import random

import pytest

from app.server.adapters.reply import Reply
from app.server.core.events import Reasoning, Replace, Text, ToolCall, ToolResult
from app.server.extras.jobs.splice import Splice
from app.server.sessions.formats import Record
from app.server.turns import shapes
from app.server.turns.feed import Feed

A, B = ToolCall("a", "look", {"n": 1}), ToolCall("b", "look", {"n": 2})
GOT_A, GOT_B = ToolResult("a", "1"), ToolResult("b", "2")


def spliced(sent, again):
    """The feed and the record of a turn whose second run says `again`."""
    feed, splice = Feed(), Splice(sent)
    feed.events += sent
    reply = Reply(lambda event: feed.events.extend(splice.passed(event)))
    for event in again:
        match event:
            case Text(text):
                reply.say(text)
            case Reasoning(text):
                reply.think(text)
            case ToolCall():
                reply.call(event)
            case ToolResult(call_id, result):
                reply.result(call_id, result)
    reply.close()
    splice.finish(feed, record := Record(events=reply.recorded()))
    return feed.events, record


def read(events):
    text, calls = "", []
    for event in events:
        if isinstance(event, Text | Replace):
            text = text * isinstance(event, Text) + event.text
        elif isinstance(event, ToolCall | ToolResult):
            calls.append(event)
    return text, calls


@pytest.mark.parametrize(
    ("sent", "again", "new"),
    [
        ([Text("He"), Text("llo w")], [Text("Hello world")], [Text("orld")]),
        ([Text("Hello w")], [Text("He"), Text("llo there")], [Replace("Hello "), Text("there")]),
        ([Text("Hello w")], [Text("Hello")], [Replace("Hello")]),
        ([Text("Hm")], [A, GOT_A, Text("ok")], [Replace(""), A, GOT_A, Text("ok")]),
        ([Text("x"), A, GOT_A, Text("y")], [Text("x"), A, GOT_A, Text("yz")], [Text("z")]),
        ([A, B, GOT_B], [A, B, GOT_A, GOT_B], [GOT_A]),
        ([A], [ToolCall("other", "look", {"n": 1}), ToolResult("other", "1")], [GOT_A]),
        ([Reasoning("I th"), Reasoning("ink")], [Reasoning("I think so")], [Reasoning(" so")]),
    ],
)
def test_only_what_is_new_is_sent(sent, again, new):
    assert spliced(sent, again)[0] == sent + new


def test_a_call_that_the_new_run_never_makes_leaves_the_rest_in_place():
    events, record = spliced([Text("x"), A], [Text("x"), B, GOT_B, Text("y")])
    assert [each for each in shapes.numbered(record) if each[0] > 1] == [*enumerate(events)][2:]
    assert read(events) == ("xy", [B, GOT_B])


@pytest.mark.parametrize("seed", range(5))
def test_a_reader_may_come_back_at_any_position_even_after_the_commit(seed):
    chance = random.Random(seed)

    def run(ending):
        parts = ["Let me look. ", A, B, *chance.sample([GOT_A, GOT_B], 2), ending]
        events = []
        for part in parts:
            while isinstance(part, str) and part:
                events.append(Text(part[: (size := chance.randint(1, 6))]))
                part = part[size:]
            events += [part] if part else []
        return events

    sent = []
    for ending in ("It is one.", "It is not.", "It is two."):
        events, record = spliced(sent, run(ending))
        for position in range(len(events) + 1):
            rest = [event for n, event in shapes.numbered(record) if n >= position]
            text, calls = read(events[:position] + rest)
            assert text == f"Let me look. {ending}"
            assert sorted(calls, key=repr) == [A, B, GOT_A, GOT_B]
        sent = events[: chance.randint(len(sent), len(events))]
