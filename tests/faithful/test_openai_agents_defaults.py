"""OpenAI Agents: nothing leaks or is lost where the bare SDK leaves that to its caller."""

import json

import pytest

from tests.faithful import Approve, Call, on
from tests.faithful.test_openai_agents import item, results, snapshot
from tests.harness import Fail, error_code, say, wait_for
from tests.harness.texts import mentions

pytestmark = on("openai-agents")
NUMBER = "4417-2290-8831"


def look(chat, **context):
    chat.ask("Look", Call("look"), "Seen.", context=context)
    return chat.runs[0][1]


def fail(chat, decision):
    assert chat.post(decision).status_code == 502


def test_changed_fields_last_and_the_factorys_are_fresh(site):
    chat = site.chat("desk")
    sent = {"plan": "gold", "key": "first-key", "product": "tea-7"}
    chat.ask("Work", Call("work"), "Done.", context=sent)
    for _ in range(2):
        assert look(chat, plan="gold", key="other-key", product="jam-2") == {
            "token": f"key-of-{chat.user}",
            "plan": "gold",
            "stage": "open",
            "balance": 50,
            "ticket": "T-1",
            "header": f"key-of-{chat.user} other-key from-environment",
            "accounts": [{"pin": "from-vault", "used": True}],
            "keys": ["tea-7"],
            "months": [5, 5],
            "numbers": [7],
            "items": ["tea"],
            "options": "{'api_key': SecretStr('**********'), 'tags': {'urgent'}, "
            "'due': datetime.date(2030, 6, 1), 'size': <Size.BIG: 'big'>}",
            "is_global": True,
        }
        saved = snapshot(chat).lower()
        assert [
            text for text in ("key-of-", "first-key", "other-key", "gold", "from-") if text in saved
        ] == []
    assert look(chat, paid=5)["balance"] == 6
    assert look(site.chat("desk", chat.user))["ticket"] is None


def copied(chat, **context):
    """What a tool had copied before this turn."""
    chat.ask("Copy", Call("copy"), "Done.", context=context)
    return chat.runs[0][1]["before"]


@pytest.mark.parametrize("name", ["api_key", "crmToken", "password"])
def test_the_copy_of_a_key_is_fresh_and_never_stored(site, name):
    chat = site.chat("copies")
    copied(chat, **{name: "first-value"})
    assert "first-value" not in snapshot(chat)
    assert "vault-value" not in snapshot(chat)
    assert copied(chat, **{name: "other-value"}) == ["vault-value", "Bearer other-value"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("key", "first value"),
        ("crm", "sk-9f8E7d6C5b4A3210"),
        ("db", "postgres://me:pw@host/db"),
        ("crm", "correct-horse"),
        ("header", "Basic YW5hOnB3"),
    ],
)
def test_the_copy_of_what_may_be_a_key_is_neither_stored_nor_replaced(site, name, value):
    chat = site.chat("copies")
    copied(chat, **{name: value})
    assert value not in snapshot(chat)
    refused = chat.post("Copy", context={name: f"{value}2"})
    assert error_code(refused) == (409, "session_incompatible")
    assert "SecretStr" in refused.text
    assert copied(chat, **{name: value})[1] == f"Bearer {value}"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("product", "Green tea, 500 g"),
        ("order_id", "0b0e7c1e-5d3f-4c57-9a55-2f1f0c3d8e11"),
        ("author", "ana.lima@example.com"),
        ("now", "2030-05-17T09:30:00.123456+00:00"),
    ],
)
def test_the_copy_of_data_lasts(site, name, value):
    chat = site.chat("copies")
    copied(chat, **{name: value})
    assert copied(chat, **{name: "something else"})[1] == f"Bearer {value}"


def test_a_field_that_cannot_be_saved_fails_the_turn(site):
    response = site.chat("desk").post("Spoil", Call("spoil"), "Done.")
    assert error_code(response) == (502, "turn_failed")
    assert "a lock in context.ticket" in response.text


def test_an_approved_call_sees_the_changes_and_its_own_outlast_a_failure(site):
    chat = site.chat("desk")
    chat.ask("Pay", Call("work"), Call("pay"), context={"plan": "gold"})
    assert "from-" not in snapshot(chat)
    fail(chat, Approve(Fail()))
    assert chat.runs == [["pay", {"plan": "changed"}]]
    seen = look(chat, plan="gold")
    assert (seen["stage"], seen["ticket"], seen["plan"]) == ("paid", "T-1", "gold")


def test_one_context_for_everyone_is_copied(site):
    first, second = site.chat("module_level"), site.chat("module_level")
    for chat, text, notes in (first, "a", "a"), (second, "b", "b"), (first, "c", "a c"):
        assert results(chat.ask("Note", Call("note", {"text": text}), "Ok."))["note"] == notes


def test_a_session_behind_another_object_is_one_conversations(site):
    first, second = site.chat("module_level"), site.chat("module_level")
    for chat, text, told in (first, "a", "a"), (second, "b", "b"), (first, "c", "a c"):
        confide = Call("confide", {"text": text, "late": False})
        reply = chat.ask("Tell", confide, "Kept.", Call("read_diary"), "Ok.")
        assert " ".join(chat.questions[1].texts("user")) == results(reply)["read_diary"] == told


def test_a_session_made_later_is_refused_to_a_second_user(site):
    def confide(text):
        return Call("confide", {"text": text, "late": True})

    site.chat("module_level").ask("Tell", confide("Heron"), "Kept.", "Ok.")
    second = site.chat("module_level")
    assert "another user's words" in second.post("Tell", confide("Any?"), "No.", "Ok.").text
    assert "Heron" not in str([question.body for question in second.questions])


def file_away(chat, text, name):
    return chat.post("Tell", Call("file_away", {"text": text, "name": name}), "Kept.", "Ok.")


def test_a_stored_session_with_a_fixed_id_is_refused_to_a_second_user(site):
    assert file_away(site.chat("module_level"), "Heron", "fixed").is_success
    second = site.chat("module_level")
    assert "current_turn().user" in file_away(second, "Any?", "fixed").text
    assert "Heron" not in str([question.body for question in second.questions])


@pytest.mark.parametrize("name", ["diary-{user}", "{own}"])
def test_a_stored_session_that_is_the_callers_goes_on(site, name):
    chat = site.chat("module_level")
    for text in "Heron", "More":
        assert file_away(chat, text, name).is_success
    assert chat.questions[1].texts("user") == ["Heron", "More"]


def test_an_agent_with_no_model_uses_the_projects(site):
    site.chat("plain").ask("Hello", "Hi.")
    named = site.model.questions[-1].body["model"]
    chat = site.chat("module_level")
    ways = [Call(way, {"input": "Go"}) for way in ("delegate", "by_hand")]
    chat.ask("Go", ways[0], "Done.", ways[1], "Done.", "Ok.")
    assert [(q.body["model"], "messages" in q.body) for q in chat.questions] == [(named, True)] * 5


@pytest.mark.parametrize(
    ("way", "result"),
    [
        ("by_hand", "Finished."),
        ("streamed", "Finished."),
        ("limited", "An error occurred while running the tool."),
    ],
)
def test_only_the_owners_max_turns_stops_a_helper(site, way, result):
    steps = [Call("idle") for _ in range(10)]
    reply = site.chat("module_level").ask("Go", Call(way, {"input": "Go"}), *steps, "Finished.")
    assert results(reply)[way] == result


@pytest.mark.parametrize("background", [False, True])
def test_a_long_job_is_not_cut_short(site, background):
    chat, idle = site.chat("module_level"), [Call("idle") for _ in range(58)]
    own, helpers = (idle[:12], idle[12:24]) if background else (idle[:30], idle[30:])
    steps = [*own, Call("delegate", {"input": "Go"}), *helpers, "Finished.", "All done."]
    assert chat.post("Go", *steps, background=background).is_success
    wait_for(lambda: "All done." in json.dumps(chat.transcript()["messages"]))
    assert chat.transcript()["messages"][-2]["content"] == "Finished."


def test_text_that_the_output_guardrail_never_judged_is_not_shown(site):
    chat = site.chat("unjudged")
    steps = [say(f"It is {NUMBER}.", Call(tool)) for tool in ("transfer_to_bank", "close")]
    frames = chat.stream("Close it", *steps)
    frames += chat.stream(Approve("It is closed."))
    assert chat.reply["result"] == "It is closed."
    assert sorted(results(chat.reply)) == ["close", "transfer_to_bank"]
    assert not mentions(json.dumps([frames, chat.transcript()]), "4417")


def test_the_first_agents_input_guardrail_sees_every_prompt(site):
    chat = site.chat("unjudged")
    for _ in range(2):
        frames = chat.stream("Do my homework", Call("lookup"), "The answer is 12.")
        assert "guardrail_tripped" in json.dumps(frames[-1])
        assert [text for text in ("4417", "answer is") if text in json.dumps(frames)] == []
        chat.ask("The bank, please", Call("transfer_to_bank"), "Bank here.")


def test_a_tool_that_ends_the_run_after_a_pause_gives_the_result(site):
    chat = site.chat("server_tools")
    chat.ask("More", Call("transfer_to_porter"), say("Buying.", Call("buy", {"count": 9})))
    assert chat.answer(Approve())["result"] == "Bought 9."


def test_a_failed_resume_stays_with_the_agent_that_paused(site):
    chat = site.chat("handoffs")
    chat.ask("My bill", Call("transfer_to_billing"), Call("refund", {"amount": 5}))
    fail(chat, Approve(Fail()))
    chat.ask("Did it work?", "Yes.")
    assert "You are Billing" in chat.questions[0].texts("system")[0]
    assert chat.questions[0].texts("tool") == ['{"assistant": "Billing"}', "Refunded."]


def test_a_failed_resume_keeps_a_handoff_beside_the_call(site):
    chat = site.chat("handoffs")
    chat.ask("My bill", [Call("refund", {"amount": 5}), Call("transfer_to_billing")])
    fail(chat, Approve(Fail()))
    chat.ask("Did it work?", "Yes.")
    assert "You are Billing" in chat.questions[0].texts("system")[0]
    assert sorted(chat.questions[0].texts("tool")) == ["Refunded.", '{"assistant": "Billing"}']


def test_a_failed_resume_tells_of_every_approved_call_of_a_helper(site):
    chat = site.chat("helpers")
    chat.ask("Publish", Call("edit", {"input": "Draft"}))
    chat.answer(Approve(Call("publish", {"text": "One"})))
    chat.answer(Approve(Call("publish", {"text": "Two"})))
    fail(chat, Approve(Fail(), arguments={"text": "Three"}))
    chat.ask("Did it work?", "Yes.")
    assert chat.runs == []
    assert chat.questions[0].texts("assistant")[-1].splitlines()[1:] == [
        'publish({"text": "One"}) gave: Published.',
        'publish({"text": "Three"}) gave: Published.',
    ]


def test_a_helper_that_remembers_knows_of_its_call_after_a_failure(site):
    chat = site.chat("remembering_helper")
    chat.ask("File them", Call("note", {"input": "file"}), Call("file_away"))
    fail(chat, Approve(Fail()))
    chat.ask("And?", Call("note", {"input": "Filed?"}), "Yes.", "Yes.")
    assert (chat.runs, chat.questions[1].texts("tool")) == ([], ["Filed."])


def shell(command):
    action = {"commands": [command]}
    return item(type="shell_call", id="i_1", call_id="call_1", action=action, status="completed")


def patch(*paths):
    operations = [{"type": "delete_file", "path": path} for path in paths]
    given = json.dumps({"operations": operations})
    return item(type="custom_tool_call", id="i_1", call_id="c_1", name="apply_patch", input=given)


def sql(text):
    return item(type="custom_tool_call", id="i_1", call_id="call_1", name="sql", input=text)


@pytest.mark.parametrize("call", [shell, patch, sql])
def test_a_built_in_call_that_ran_outlasts_a_failure(site, call):
    chat = site.chat("built_in_tools")
    chat.ask("Do it", call("a"))
    fail(chat, Approve(Fail()))
    assert len(chat.runs) == 1
    chat.ask("Did it work?", "Yes.")
    [_, _, output, _] = chat.questions[0].body["input"]
    assert (chat.runs, "done" in json.dumps(output)) == ([], True)


@pytest.mark.parametrize("call", [shell, patch, sql])
def test_a_built_in_tools_error_is_quoted_only_if_the_owner_wrote_it(site, call):
    for text, told in ("wrong", "Name a table."), ("broken", "failed with ValueError"):
        chat = site.chat("built_in_tools")
        chat.ask("Do it", call(text))
        chat.answer(Approve("No luck."))
        sent = json.dumps(chat.questions[0].body["input"][-1])
        assert (told in sent, "swordfish" in sent) == (True, False)


def test_only_the_approved_patches_of_several_are_applied(site):
    chat = site.chat("built_in_tools")
    chat.ask("Tidy", patch("a", "b"))
    chat.answer(Approve("Done.", arguments={"raw": chat.pauses[0]["arguments"]["raw"][1:]}))
    assert chat.runs == [["delete", {"path": "b"}]]
