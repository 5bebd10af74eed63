"""With nothing set, a LangGraph agent loses nothing and shows nobody another user's data."""

import json

import pytest

from tests.faithful import Approve, Call, Deny, Respond, To, on
from tests.harness import Fail, new_id, say
from tests.sessions.stored import newest_snapshot

pytestmark = on("langgraph")


def seen(chat):
    return [(m.role, m.text) for m in chat.questions[-1].messages if m.role != "system"]


@pytest.mark.parametrize("agent", ["review", "per_call", "breakpoints"])
def test_an_approved_call_outlasts_a_failed_resume(site, agent):
    chat = site.chat(agent)
    chat.ask("Refund me", Call("refund", {"amount": 500}))
    assert chat.post(Approve(Fail(), arguments={"amount": 50})).is_error
    for _ in range(2):
        chat.ask("Did it work?", "Yes.")
        prompt, asked, result = [m for m in chat.questions[-1].messages if m.role != "system"][:3]
        assert (prompt.text, asked.calls[0].arguments) == ("Refund me", {"amount": 50})
        assert ("Refunded 50." in result.text, chat.runs, chat.pauses) == (True, [], [])


def test_a_members_approved_call_outlasts_a_failed_resume(site):
    chat, booking = site.chat("supervisor"), Call("book", {"city": "Pisa"})
    chat.ask("Fly me", To("BOSS", Call("transfer_to_pilot")), To("PILOT", booking))
    assert chat.post(Approve(Fail())).is_error
    chat.ask("Did it work?", To("BOSS", Call("transfer_to_pilot"), "Yes."), To("PILOT", "It did."))
    assert all("Booked Pisa." in question.texts("tool") for question in chat.questions)
    assert (len(chat.questions), chat.runs) == (3, [])


def test_the_model_is_told_of_each_approved_call_of_a_helper(site):
    chat = site.chat("helpers")
    chat.ask("Write", Call("mail", {"request": "Greet both"}))
    chat.answer(Approve(Call("send", {"to": "Bo"})))
    chat.answer(Approve(Call("send", {"to": "Cy"})))
    assert chat.post(Approve(Fail())).is_error
    chat.ask("Did it work?", "Yes.")
    assert [role for role, _ in seen(chat)] == ["user", "assistant", "tool", "assistant", "user"]
    assert all(f"Sent to {name}." in seen(chat)[3][1] for name in ("Bo", "Cy"))
    assert chat.runs == []


def test_a_node_that_ended_beside_a_failed_question_keeps_its_words(site):
    chat = site.chat("fan_out")
    chat.ask("Hello", "Hi.")
    assert chat.post(Approve(Fail())).is_error
    chat.ask("Again", "Hi again.")
    assert seen(chat)[:2] == [("user", "Hello"), ("assistant", "Hi.")]
    assert chat.answer(Respond("merry", "Three."))["result"] == "Three."


def test_a_node_runs_a_call_only_as_it_was_approved(site):
    chat = site.chat("own_calls")
    chat.ask("Pay", [Call("pay", {"amount": amount}) for amount in (1, 2, 3)])
    runs = []
    for decision in Approve(arguments={"amount": 9}), Deny(), Approve("Done."):
        chat.answer(decision)
        runs += chat.runs
    assert runs == [["pay", {"amount": 9}], ["pay", {"amount": 3}]]
    assert chat.questions[-1].texts("system") == ["Paid: 12"]


def test_a_node_that_asks_before_each_call_repeats_none(site):
    chat = site.chat("own_calls")
    chat.ask("Pay", say("Both.", *(Call("pay", {"amount": amount}) for amount in (1, 2))))
    chat.answer(Approve())
    assert chat.post(Approve(Fail())).is_error
    assert chat.runs == [["pay", {"amount": 2}]]
    chat.ask("Did it work?", "Yes.")
    assert chat.questions[-1].texts("tool") == ["{'paid': 1}", "{'paid': 2}"]
    assert chat.questions[-1].texts("system") == ["Paid: 3"]


@pytest.mark.parametrize("way", ["config", "context", "thread"])
def test_users_do_not_share_a_namespace(site, way):
    first = site.chat("own_store", session=new_id())
    first.ask(f"{way} pin")
    other = site.chat("own_store", session=first.session)
    assert other.ask(way, context={"user_id": first.user})["result"] == "nothing"
    assert first.ask(way)["result"] == f"{way} pin"


def test_configurable_has_the_caller_and_the_context_and_no_checkpoint_or_trace_does(site):
    chat = site.chat("own_store")
    users, token, metadata = json.loads(chat.ask("describe", context={"user_id": "x"})["result"])
    assert (set(users), token) == ({chat.user}, f"key-of-{chat.user}")
    assert metadata
    assert token not in json.dumps(metadata)
    chat = site.chat("own_store")
    chat.ask("config")
    stored = newest_snapshot(site.server.project.path / "own_store.sessions.db", chat.session)
    assert ("nothing" in stored, "key-of-" in stored) == (True, False)


def test_state_comes_back_with_its_types(site):
    chat = site.chat("typed_state")
    assert chat.ask("Before")["result"] == chat.ask("After")["result"]


@pytest.mark.parametrize("way", ["talk", "retry"])
def test_of_handled_errors_the_model_reads_only_corrections(site, way):
    chat = site.chat("handled_errors")
    chat.ask(way, [Call("explode"), Call("correct")], "Sorry.")
    hidden, shown = chat.questions[-1].texts("tool")
    assert (hidden, "YYYY-MM-DD" in shown) == ("Error: the tool failed with ValueError.", True)


def test_a_providers_error_is_not_quoted_as_an_answer(site):
    result = site.chat("handled_errors").ask("retry", Fail(400, "sk-leak"))["result"]
    assert (result.startswith("The model call failed"), "sk-leak" in result) == (True, False)


def test_a_direct_return_and_an_object_are_the_result(site):
    assert site.chat("sync_middleware").ask("Formula?", Call("formula"))["result"] == "a / b"
    ticket = {"topic": "billing", "urgent": True}
    reply = site.chat("structured_tool").ask("I paid twice", Call("Ticket", ticket))
    assert json.loads(reply["result"]) == ticket


def test_a_job_of_sixty_model_calls_ends(site):
    steps = [Call("balance") for _ in range(59)]
    assert site.chat("per_call").ask("Count", *steps, "Done.")["result"] == "Done."
