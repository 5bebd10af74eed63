"""The comparison notices each kind of difference, and the shared server keeps its parts apart."""

import pytest

from tests.faithful import Answers, Approve, Ask, Call, Deny, To, on
from tests.faithful.comparison import differences

pytestmark = on("openai-agents")


def weather(city):
    return Call("weather", {"city": city})


def refund(amount):
    return Call("refund", {"amount": amount})


def test_a_server_that_forgets_differs(site):
    turns = [Ask("One", "1"), Ask("Two", "2"), Ask("Three", "3"), Ask("Four", "4")]
    found = differences(site, "forgetful", turns)
    assert list(found) == ["requests"]
    assert '-   "user": "One"' in found["requests"]


@pytest.mark.parametrize(
    ("agent", "bare", "served", "aspects"),
    [
        ("plain", ["Yes"], ["No"], ["output"]),
        ("plain", [weather("Oslo"), "Wet"], [weather("Rome"), "Wet"], ["requests", "runs"]),
        ("approval", [refund(5)], [refund(6)], ["pauses"]),
        ("plain", ["Yes"], [Call("unknown")] * 101, ["error"]),
    ],
)
def test_each_aspect_is_compared(site, agent, bare, served, aspects):
    assert list(differences(site, agent, [Ask("Hi", *bare)], [Ask("Hi", *served)])) == aspects


def test_a_denial_is_not_taken_for_a_run(site):
    ask = Ask("Refund me", refund(5))
    found = differences(site, "approval", [ask, Deny("Done")], [ask, Approve("Done")])
    assert list(found) == ["requests", "runs"]


@pytest.mark.parametrize(
    ("turn", "complaint"),
    [
        (Ask("Hi"), "script lacks 1"),
        (Ask("Hi", "Hello", To("NOBODY", "Unheard")), "never asked for"),
        (Ask("Hi", "Hello", fails="turn_failed"), "did not raise"),
        (Ask("Hi", Call("unknown")), "framework raised"),
    ],
)
def test_a_script_must_fit_its_agent(site, turn, complaint):
    with pytest.raises(AssertionError, match=complaint):
        differences(site, "plain", [turn])


def test_steps_go_to_the_agent_that_they_name(site):
    reply = site.chat("plain").ask("Hi", "Anyone", To("CLERK", "No"), To("FORECASTER", "Mine"))
    assert reply["result"] == "Mine"


def test_a_refusal_leaves_the_other_agents_served(site):
    assert "build_agent" in site.refusal("no_agent")
    assert site.refusal("plain") is None


def test_a_chat_is_one_users_session_with_one_agent(site):
    chat = site.chat("approval")
    assert chat.stream("Refund both", [refund(5), refund(70)])[-1]["status"] == "paused"
    chat.answer(Answers({"5": Approve(), "70": Deny()}, "One of two"))
    assert chat.runs == [["refund", {"amount": 5}]]
    assert len(chat.questions) == 1
    assert chat.transcript()["messages"][-1]["content"] == "One of two"
    for other in (site.chat("approval"), site.chat("plain", user=chat.user)):
        assert other.request("GET", f"/sessions/{chat.session}").status_code == 404
