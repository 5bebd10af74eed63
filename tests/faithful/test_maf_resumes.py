"""Agent Framework: what an approved call did stays, whatever becomes of its turn."""

import pytest

from tests.faithful import Answers, Approve, Call, Deny, Respond, To, on
from tests.harness import Fail

pytestmark = on("maf")


def refund(amount):
    return Call("refund", {"amount": amount})


def seen(chat):
    """The last model call's conversation."""
    return [(m.role, m.text) for m in chat.questions[-1].messages if m.role != "system"]


@pytest.mark.parametrize("agent", ["review", "review_in_harness"])
def test_every_call_of_the_pause_gets_its_result(site, agent):
    chat = site.chat(agent)
    chat.ask("Refund", refund(1))
    chat.answer(Approve([refund(900), Call("find", {"order": "17"}), refund(7)]))
    decisions = {"900": Deny(reason="Too much"), "7": Approve(arguments={"amount": 6})}
    assert chat.post(Answers(decisions, Fail())).status_code == 502
    for prompt in ("Did it work?", "Sure?"):
        chat.ask(prompt)
        assert chat.runs == []
        assert sorted(chat.questions[-1].texts("tool")) == [
            "Error: Order ids start with A-.",
            "Refunded 1.",
            "Refunded 6.",
            "The user denied this tool call. Their reason: Too much",
        ]
        calls = [call.arguments for m in chat.questions[-1].messages for call in m.calls]
        assert calls == [{"amount": 1}, {"amount": 900}, {"order": "17"}, {"amount": 6}]
    chat.ask("More", refund(2))
    chat.answer(Approve("Done."))
    assert (chat.runs, chat.reply["result"]) == ([["refund", {"amount": 2}]], "Done.")


def test_a_workflow_is_told_of_its_calls_and_its_member_keeps_its_state(site):
    chat = site.chat("review_in_workflow")
    chat.ask("Refund", Call("count"), refund(1))
    chat.answer(Approve([refund(2), Call("count")]))
    assert chat.post(Approve(Fail())).status_code == 502
    chat.ask("Did it work?", Call("count"), "Yes.")
    prompt, (_, recap), *_ = seen(chat)
    assert (prompt, chat.runs) == (("user", "Refund"), [])
    assert [recap.count(f"gave: Refunded {amount}.") for amount in (1, 2)] == [1, 1]
    assert chat.reply["tool_calls"][0]["result"].startswith("3 ")


def test_a_long_handoff_keeps_its_conversation(site):
    chat = site.chat("handoff")
    chat.ask("Hello", "What is wrong?")
    chat.answer(Respond("It broke", To("TRIAGE", Call("handoff_to_clerk")), To("CLERK", "Cost?")))
    chat.answer(Respond("Five", refund(5)))
    assert chat.post(Approve(Fail())).status_code == 502
    chat.ask("Did it work?", "Yes.")
    *before, recap, _ = (text for _, text in seen(chat))
    assert before == ["Hello", "What is wrong?", "It broke", "Cost?", "Five"]
    assert ('refund({"amount": 5}) gave: Refunded 5.' in recap, chat.runs) == (True, [])


def test_an_approval_that_follows_a_review(site):
    chat = site.chat("reviewed")
    chat.ask("An apology", To("WRITER", "Oops"))
    chat.answer(Approve(To("EDITOR", refund(5))))
    assert chat.post(Approve(Fail())).status_code == 502
    chat.ask("Did it work?", "Yes.")
    assert "gave: Refunded 5." in seen(chat)[-2][1]


def test_a_sub_workflows_earlier_approval_is_told_too(site):
    chat = site.chat("nested")
    chat.ask("Refund", refund(1))
    chat.answer(Approve(refund(2)))
    assert chat.post(Approve(Fail())).status_code == 502
    chat.ask("Did it work?", "Yes.")
    assert [seen(chat)[1][1].count(f"gave: Refunded {amount}.") for amount in (1, 2)] == [1, 1]


def test_a_result_that_no_filter_has_passed_reaches_only_the_model(site):
    chat, context = site.chat("idioms"), {"idiom": "whole", "place": "agent"}
    chat.ask("Refund", refund(5), context=context)
    assert "Refunded" not in chat.post(Approve(Fail()), context=context).text
    assert "Refunded" not in str(chat.transcript())
    chat.ask("Did it work?")
    assert chat.questions[0].texts("tool") == ["Refunded 5."]
