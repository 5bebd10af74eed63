"""Agent Framework: with nothing set, no job is cut short, and users share nothing."""

import json
import re

import pytest

from tests.faithful import Approve, Call, Deny, To, on
from tests.harness import Fail, error_code, wait_for

pytestmark = on("maf")


def heard(chat):
    return json.dumps([question.body for question in chat.questions])


def weather(rounds):
    return [Call("weather", {"city": "Oslo"}) for _ in range(rounds)]


def test_a_job_of_sixty_calls(site):
    chat = site.chat("plain")
    assert chat.ask("Go", *weather(60), "Done.")["result"] == "Done."
    assert len(chat.runs) == 60


def test_a_longer_job_in_the_background(site):
    chat = site.chat("plain")
    site.model.cue([*weather(101), "Done."])
    body = {"prompt": "Go", "session_id": chat.session, "background": True}
    assert chat.request("POST", "/invocations", json=body).is_success

    def messages():
        return chat.request("GET", f"/sessions/{chat.session}").json().get("messages", [])

    wait_for(lambda: messages()[-1:] and messages()[-1]["content"] == "Done.", 240)
    assert [question.body["tool_choice"] for question in site.model.questions[-102:]] == [
        "auto"
    ] * 102


def test_a_loop_goes_past_its_default_and_the_owners_limit_stands(site):
    chat = site.chat("looping")
    assert chat.ask("Go", *["Not yet."] * 11, "DONE")["result"].endswith("DONE")
    chat.ask("Go", *(Call("today") for _ in range(20)), "DONE")
    assert [question.body["tool_choice"] for question in chat.questions[-2:]] == ["auto", "none"]


def test_a_workflows_steps_are_counted_for_each_turn(site):
    chat = site.chat("cycle")
    assert chat.ask("110")["approvals"]
    assert chat.answer(Approve())["approvals"]
    assert error_code(site.chat("cycle").post("160")) == (502, "turn_failed")


def test_a_session_at_module_level_is_refused(site):
    chat = site.chat("shared")
    response = chat.post("Help", Call("consult", {"task": "my secret", "whose": ""}))
    assert (error_code(response), len(chat.questions)) == ((502, "turn_failed"), 1)
    assert "propagate_session=True" in response.text


def test_a_session_that_a_tool_keeps_is_its_first_users(site):
    first, other = site.chat("shared"), site.chat("shared")
    for task in ("my secret", "more"):
        first.ask("Help", Call("consult", {"task": task, "whose": first.user}))
    assert first.questions[1].texts("user") == ["my secret", "more"]
    assert other.post("Help", Call("consult", {"task": "what?", "whose": first.user})).is_error
    assert "my secret" not in heard(other)


def test_a_step_at_module_level_helps_each_user_alone(site):
    for secret in ("first-secret", "second-secret"):
        chat = site.chat("shared")
        chat.ask("Help", To("CLERK", Call("flow", {"task": secret}), "Done."), To("STEP", "Fine"))
        assert chat.questions[1].texts("user") == [secret]


def test_a_providers_attributes_are_each_users_own(site):
    first, other = site.chat("shared"), site.chat("shared")
    first.ask("I like tea", Call("move", {"city": "Oslo"}), context={"plan": "gold"})
    assert first.runs == [["after_run", {"city": "Oslo"}]]
    other.ask("Hello")
    assert "Diary: [] none None" in heard(other)
    later = site.chat("shared", user=first.user)
    later.ask("Hello")
    assert "Diary: ['I like tea', 'I like tea'] gold Oslo" in heard(later)
    named = set(re.findall(r"changed Diary\.(\w+)", site.server.log))
    assert named == {"lines", "profile", "city"}


def test_a_workspace_in_memory_is_part_of_the_session(site):
    def write(name):
        return Call("file_access_write", {"file_name": name, "content": "Heron"})

    chat, other = site.chat("shared"), site.chat("shared")
    chat.ask("Write", write("boats/kept.md"))
    assert chat.post("Write", write("lost.md"), Fail()).is_error
    for each, found in ((chat, ["boats"]), (other, [])):
        each.ask("List", Call("file_access_ls"))
        listed = each.reply["tool_calls"][0]["result"]
        assert [name for name in ("boats", "lost") if name in listed] == found


@pytest.mark.parametrize("kind", ["response", "object", "message of another role", "link"])
def test_any_output_of_a_workflow_is_in_the_result(site, kind):
    reply = site.chat("gathered").ask("Go", "Heron", "Heron", context={"as": kind})
    assert "Heron" in reply["result"]
    assert "object at" not in reply["result"]


def test_a_run_that_ends_at_a_tool_answers_with_its_result(site):
    assert site.chat("retrying").ask("Day?", Call("today"))["result"] == "Monday"


def test_middleware_cannot_run_an_approved_call_twice(site):
    chat = site.chat("retrying")
    chat.ask("Refund", Call("refund", {"amount": 5}))
    chat.answer(Approve("Done."))
    assert (chat.runs, chat.questions[0].texts("tool")) == (
        [["refund", {"amount": 5}]],
        ["Refunded 5."],
    )


def test_the_provider_gets_an_approval_once(site):
    chat = site.chat("hosted")
    chat.ask("Pay")
    assert error_code(chat.post(Approve(arguments={"to": "me"}))) == (400, "invalid_request")
    chat.answer(Approve())
    assert chat.runs == [["pay", {}]]
    assert chat.reply["tool_calls"][0]["result"] == "The provider has run this call."
    chat.ask("Thanks")
    assert chat.runs == []


def test_a_denied_call_of_the_provider_has_a_result(site):
    chat = site.chat("hosted")
    chat.ask("Pay")
    chat.answer(Deny())
    assert (chat.runs, "denied" in chat.reply["tool_calls"][0]["result"]) == ([], True)


def test_a_call_of_the_provider_may_have_run_when_its_turn_fails(site):
    chat = site.chat("hosted")
    chat.ask("Pay")
    assert chat.post(Approve(), context={"breaks": True}).is_error
    assert "not known whether this call took effect" in chat.ask("Did it work?")["result"]
    assert chat.runs == []


def test_a_steps_attribute_is_not_lost_at_a_pause(site):
    response = site.chat("unsaveable").post("My form")
    assert (response.status_code, "on_checkpoint_save" in response.text) == (502, True)
