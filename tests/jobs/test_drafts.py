"""What a Responses stream gives of text that a new run has taken back."""

from app.server.core.events import Reasoning, Replace, Text, ToolCall
from app.server.protocols.responses.drafts import Drafts

CALL = ToolCall("1", "count", {})


def settled(*events):
    drafts = Drafts(is_tentative=True)
    return [each for event in events for each in drafts.settled(event)]


def test_text_waits_for_the_end_of_its_model_call():
    said = Reasoning("Hm"), Text("A"), Text("B"), CALL
    assert settled(*said, Text("C")) == [*said]


def test_words_that_were_taken_back_leave_only_their_places():
    first = Text("So. "), CALL
    events = settled(*first, Text("The "), Text("answer"), Replace("So. The "), Text("reply"), CALL)
    assert events[2:] == [Text("The reply"), Text(""), Replace("So. The reply"), Text(""), CALL]
