"""Agent Framework's ways to keep state outside a session, once the server keeps it inside."""

from tests.faithful import Deny, Respond, on
from tests.harness import Fail

pytestmark = on("maf")


def test_a_provider_with_another_history_is_named_and_does_not_replace_the_sessions(site):
    chat = site.chat("own_history")
    chat.ask("Hello", "Hi.")
    assert chat.post("Lost", Fail(401)).is_error
    chat.ask("Sum it up", "Done.")
    assert "Archive holds another history" not in site.server.log
    chat.ask("Go on", "Yes.")
    assert chat.questions[0].texts("user") == ["Hello", "Sum it up", "Go on"]
    assert "Archive holds another history" in site.server.log


def test_a_functional_workflow_waits_through_a_misfit_and_ends_at_a_denial(site):
    chat = site.chat("functional")
    [asked] = chat.ask("Tea", "Tea time")["approvals"]
    assert asked["arguments"] == {"value": {"draft": "Tea time"}}
    chat.answer(Respond("shorter", "Tea!"))
    [again] = chat.answer(Respond("many"))["approvals"]
    assert again["arguments"] == {"value": "How many?"}
    assert chat.answer(Deny())["approvals"] == chat.runs == []
    chat.ask("Jam", "Jam today")
    assert chat.runs == [["draft", {"topic": "Jam"}]]


def test_outside_a_turn_the_agent_has_its_own_history_and_limit(site):
    chat = site.chat("also_theirs")
    asked = len(site.model.questions)
    site.model.cue([*["Not yet."] * 11, "DONE"])
    assert chat.request("POST", "/theirs?prompt=First").is_success
    assert len(site.model.questions) - asked == 10
    site.model.cue(["DONE"])
    assert chat.request("POST", "/theirs?prompt=Second").is_success
    assert "First" in site.model.questions[-1].texts("user")
