"""An approved call that ran is in the history of AutoGen's agents, though its turn failed."""

import json

import pytest

from tests.faithful import Approve, Call, To, on
from tests.faithful.agent_files import constants
from tests.faithful.test_autogen import refund, sent
from tests.harness import Fail

pytestmark = on("autogen")
PAID = "Refunded 50."


def pay_and_fail(chat):
    assert chat.post(Approve(Fail(401), arguments={"amount": 50})).status_code == 502
    assert ["refund", {"amount": 50}] in chat.runs


def once(question, text):
    return json.dumps(question.body["messages"]).count(text) == 1


@pytest.mark.parametrize(
    ("agent", "before", "after", "speakers"),
    [
        ("review", [], ["Yes."], ["CLERK"]),
        ("memory", [], ["Yes."], ["CLERK"]),
        ("swarm", [Call("transfer_to_billing")], ["TERMINATE"], ["BILLING"]),
        ("team_approval", ["Hi."], ["Hi.", Call("look_up", {"order": "A"})], ["GREETER", "CLERK"]),
        ("graph", ["Go.", To("SCRIBE", "Noted.")], [To("JUDGE", "GOOD")], ["LEAD"]),
        ("society", ["A letter."], ["A.", "B.", "C.", "D."], ["WRITER", "CLERK"]),
        ("selector", None, ["TERMINATE"], ["PLANNER"]),
    ],
)
def test_the_next_turns_know_of_it(site, agent, before, after, speakers):
    chat = site.chat(agent)
    if before is None:
        chat.ask("Pay me back", "A plan.")
        chat.answer(Approve("clerk", refund(500)))
    else:
        chat.ask("Pay me back", *before, refund(500))
    pay_and_fail(chat)
    for prompt in "Did it work?", "Surely?":
        assert chat.ask(prompt, *after)["status"] == "completed"
        assert ["refund", {"amount": 50}] not in chat.runs
        for name, question in zip(speakers, chat.questions, strict=False):
            assert name in question.texts("system")[0]
            assert all(once(question, text) for text in ("Pay me back", PAID, prompt)), name
            assert "".join(question.texts("system")).count("Be kind") <= 1
        assert ": 500" not in sent(chat)


def test_the_calls_beside_it_keep_their_results(site):
    chat = site.chat("review")
    chat.ask("Both", [Call("look_up", {"order": "A"}), refund(500)])
    pay_and_fail(chat)
    chat.ask("Did it work?")
    assert chat.questions[0].texts("tool") == ["Order A is late.", PAID]


@pytest.mark.parametrize(("tool", "before"), [("expert", []), ("desk", ["A letter."])])
def test_the_agent_that_called_a_helper_is_told(site, tool, before):
    chat, calls = site.chat("helpers"), [Call(tool, {"task": "Pay"}), Call("spell", {"task": "a"})]
    chat.ask("Pay me back", To("LEAD", calls), To("SPELLER", "Spelt."), *before, refund(500))
    pay_and_fail(chat)
    chat.ask("Did it work?", Call(tool, {"task": "Recall"}))
    told, beside = chat.questions[0].texts("tool")
    assert (PAID in told, beside) == (True, "Spelt.")
    assert once(chat.questions[1], PAID)


def test_a_helper_that_fails_after_it_does_not_hide_it(site):
    chat = site.chat("helpers")
    chat.ask("Pay me back", Call("expert", {"task": "Pay"}), refund(50))
    assert chat.answer(Approve(To("EXPERT", Fail(401)), "Sorry."))["result"] == "Sorry."
    assert PAID in chat.questions[-1].texts("tool")[0]


def test_magentic_one_is_told_in_its_next_task(site):
    chat, ledger = site.chat("magentic"), constants("autogen", "magentic")
    chat.ask("Pay me back", "Facts.", "A plan.", ledger["WORK"], refund(500))
    pay_and_fail(chat)
    chat.ask("Did it work?", "Facts.", "A plan.", ledger["WORK"] | ledger["DONE"], "Yes.")
    assert all(once(chat.questions[0], text) for text in ("Pay me back", PAID, "Did it work?"))


def test_a_swarm_does_not_stay_with_the_user_who_had_answered(site):
    chat = site.chat("swarm_proxy")
    chat.ask("Where is it?", Call("transfer_to_customer"))
    assert chat.post(Approve(Fail(401))).status_code == 502
    assert chat.ask("Well?", "Late. TERMINATE")["result"] == "Late. TERMINATE"
    assert once(chat.questions[0], "Approved.")


def test_what_it_stored_stays_and_a_reset_does_not_hide_it(site):
    chat = site.chat("ledger")
    chat.ask("Book it", Call("book", {"item": "tea"}))
    assert chat.post(Approve(Fail(401))).status_code == 502
    assert chat.ask("Did it work?", "Yes.")["result"] == "Yes. (1 booked)"
    [question] = chat.questions
    assert question.texts("user") == ["Book it", "Did it work?"]
    assert (question.texts("tool"), once(question, "Has tea")) == (["Booked."], True)
