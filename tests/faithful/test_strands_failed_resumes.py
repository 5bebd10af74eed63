"""An approved call that ran stays in the history of each kind of Strands agent."""

import json

from tests.faithful import Approve, Call, Respond, To, on
from tests.faithful.test_strands import calls_seen, handoff, refund
from tests.harness import Fail

pytestmark = on("strands")
DOWN = Fail(401, "Bad key")


def heard(question):
    return json.dumps([message.text for message in question.messages])


def test_in_a_swarm_with_the_calls_of_earlier_pauses(site):
    chat = site.chat("swarm")
    chat.ask("Refund me", handoff("billing"), "Passing you on.", refund(5))
    chat.answer(Approve(refund(700)))
    assert chat.post(Approve(DOWN, arguments={"amount": 70})).is_error
    for prompt in "Did it work?", "Sure?":
        chat.ask(prompt, handoff("billing"), "Passing you on.", "Yes.")
        assert chat.runs == []
        for question in chat.questions[0], chat.questions[-1]:
            assert question.texts("user")[0] == "Refund me"
            assert "Refunded 5." in heard(question)
            assert "Refunded 70." in heard(question)


def test_in_a_graph_for_every_node(site):
    chat, good = site.chat("graph_review"), Call("Verdict", {"good": True})
    opening = To("WRITER", "Fair."), To("CRITIC", good), To("POSTER", "No.")
    chat.ask("Announce it", *opening, To("PRINTER", Call("publish", {"place": "paper"})))
    assert chat.post(Approve(DOWN)).is_error
    chat.ask("Did it work?", *opening, To("PRINTER", "Yes."), To("CLERK", "It did."))
    assert (chat.reply["output"], chat.runs, len(chat.questions)) == ("It did.", [], 5)
    for question in chat.questions:
        assert heard(question).count("Published in paper.") == 1
        assert "Announce it" in question.texts("user")[0]


def test_in_a_team_within_a_team_at_module_level(site):
    chat = site.chat("graph_nested")
    chat.ask("Buy rope", Call("order", {"item": "rope"}))
    assert chat.post(Approve(DOWN)).is_error
    [pause] = chat.ask("Did it work?", "Yes.")["approvals"]
    assert (pause["kind"], chat.runs) == ("question", [])
    assert "Ordered." in heard(chat.questions[0])
    assert chat.answer(Respond("yes", "We have it."))["output"] == "We have it."


def test_in_a_helper_for_it_and_its_parent(site):
    chat, banker = site.chat("orchestrator"), Call("banker", {"input": "The rent"})
    chat.ask("Pay", banker)
    chat.answer(Approve(Call("pay", {"amount": 700})))
    assert chat.post(Approve(DOWN, DOWN, arguments={"amount": 70})).is_error
    chat.ask("Did it work?", Call("banker", {"input": "Well?"}))
    [told] = chat.questions[0].texts("tool")
    assert 'pay({"amount": 70}) gave: Paid 70.' in told
    chat.answer(Approve("It is paid.", "Yes."))
    assert (chat.questions[0].texts("tool"), chat.runs) == (["Paid 70."], [])
    assert calls_seen(chat.questions[0]) == [{"amount": 70}]


def test_beside_a_call_that_had_ended(site):
    chat = site.chat("policies")
    chat.ask("Both", [refund(5), Call("stock")])
    assert chat.post(Approve(DOWN)).is_error
    chat.ask("Did it work?", "Yes.")
    assert chat.questions[0].texts("tool") == ["Refunded 5.", "Try 2"]


def test_after_a_question(site):
    chat = site.chat("questions")
    chat.ask("Tidy up", Call("handoff_to_user", {"message": "May I?"}))
    assert chat.post(Approve(DOWN)).is_error
    chat.ask("Did it work?", "Yes.")
    assert calls_seen(chat.questions[0]) == [{"message": "May I?"}]
    assert [text.lower() for text in chat.questions[0].texts("tool")] == ["true"]


def test_with_the_state_of_an_agent_at_module_level(site):
    chat = site.chat("tally")
    chat.ask("Count", Call("tally"))
    assert chat.post(Approve("Lost.")).is_error
    chat.ask("Again", Call("tally"))
    chat.answer(Approve("Counted."))
    assert chat.questions[0].texts("tool") == ["1", "2"]
