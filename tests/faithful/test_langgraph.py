"""What the server adds to a LangGraph agent, which the bare framework cannot vouch for."""

import json

import pytest

from tests.faithful import Answers, Approve, Call, Deny, Respond, To, on
from tests.harness import Fail, error_code, say
from tests.harness.texts import mentions

pytestmark = on("langgraph")
ACCOUNT, HIDDEN = "Your account is 4417-2290-8831.", "Your account is [hidden]."


def results(chat):
    return chat.questions[-1].texts("tool")


def arguments_seen(chat):
    return [call.arguments for message in chat.questions[-1].messages for call in message.calls]


def typed(frames):
    return [{"type": "text", "text": f} if isinstance(f, str) else f for f in frames]


def of_type(kind, frames, field="text"):
    return [frame[field] for frame in typed(frames) if frame.get("type") == kind]


def on_screen(frames):
    text = ""
    for frame in typed(frames):
        if frame.get("type") in ("text", "replace"):
            text = (text if frame["type"] == "text" else "") + frame["text"]
    return text


def test_a_live_stream_takes_back_what_a_filter_removes(site):
    chat = site.chat("live_redaction")
    frames = chat.stream("My account?", ACCOUNT)
    assert "".join(of_type("text", frames)) == ACCOUNT
    assert of_type("replace", frames) == [HIDDEN] == [chat.reply["result"]]
    assert "4417-" not in json.dumps(chat.transcript())


def test_by_default_no_stream_shows_it(site):
    frames = site.chat("redaction").stream("My account?", ACCOUNT)
    assert on_screen(frames) == HIDDEN
    assert "4417-" not in json.dumps(frames)


@pytest.mark.parametrize(
    ("steps", "left"),
    [
        *(([f"{way} 4417"], f"{way} [hidden]") for way in ("wrap", "swap", "mutate", "rebuild")),
        *(([f"{way} only"], f"{way} only") for way in ("wrap", "swap", "rebuild", "forget")),
        (["remove 4417"], ""),
        (["retry 4417", "Better."], "Better."),
    ],
)
def test_the_reply_is_what_the_graph_ended_with(site, steps, left):
    chat = site.chat("filters")
    chat.ask("First", "Earlier 4417.")
    frames = chat.stream("Second", *steps)
    assert on_screen(frames) == chat.reply["result"] == chat.reply["output"] == left
    assert not mentions(json.dumps(frames), "4417")


def test_routes_and_drafts_go_and_rewrapped_messages_come_once(site):
    chat = site.chat("workflow")
    assert chat.ask("Cats", {"step": "joke"}, "Rough.", "Fine.")["result"] == "Fine."
    frames = chat.stream("Tides", {"step": "research"}, "The moon.", "It is the moon.")
    assert on_screen(frames) == chat.reply["result"] == "The moon.\n\nIt is the moon."
    assert of_type("speaker", frames, "name")[-2:] == ["research", "edit"]


def test_only_a_team_names_its_speakers(site):
    chat = site.chat("swarm")
    frames = chat.stream("It broke", say("One moment.", Call("transfer_to_support")), "Restart.")
    assert of_type("speaker", frames, "name") == ["sales", "support"]
    assert (chat.reply["result"], chat.reply["output"]) == ("One moment.\n\nRestart.", "Restart.")
    assert [call["result"] for call in chat.reply["tool_calls"]] == [
        "Successfully transferred to support"
    ]
    assert not of_type("speaker", site.chat("plain").stream("Hi", "Hello."), "name")


def test_a_node_that_ended_beside_a_pause_is_heard_once(site):
    chat = site.chat("fan_out")
    assert chat.ask("Hello", "Hi.")["result"] == "Hi."
    assert [(p["kind"], p["question"]) for p in chat.pauses] == [("question", "Which mood?")]
    done = chat.answer(Respond("merry", "Three."))
    assert (done["result"], done["tool_calls"][0]["result"]) == ("Three.", "merry")


def test_a_cache_is_each_users_own(site):
    for chat in site.chat("fan_out"), site.chat("fan_out"):
        chat.ask("Hello", "Hi.")
        assert chat.runs == [["look_up", {}]]


def test_an_earlier_object_is_not_this_turns_output(site):
    chat = site.chat("structured_tool")
    chat.ask("I paid twice", Call("Ticket", {"topic": "billing", "urgent": True}))
    assert chat.ask("Tell a joke")["output"] == "Tickets only."


@pytest.mark.parametrize("agent", ["review", "per_call"])
def test_edits_are_checked_run_and_shown(site, agent):
    chat = site.chat(agent)
    chat.ask("Refund me", Call("refund", {"amount": 500}))
    assert error_code(chat.post(Approve(arguments={"amount": "lots"}))) == (400, "invalid_request")
    [call] = chat.answer(Approve("Done.", arguments={"amount": 50}))["tool_calls"]
    assert chat.runs == [["refund", {"amount": 50}]] == [[call["tool"], call["arguments"]]]
    assert '{"amount": 50}' in results(chat)[0]


def test_an_edit_in_a_subagent_is_checked(site):
    chat = site.chat("deep_agent")
    task = Call("task", {"description": "Buy paint", "subagent_type": "buyer"})
    chat.ask("Get paint", task, To("BUYER", Call("buy", {"tins": 9})))
    assert error_code(chat.post(Approve(arguments={"tin": 2}))) == (400, "invalid_request")


def test_a_call_that_allows_only_approval_takes_no_edit_but_can_be_denied(site):
    chat = site.chat("per_call")
    chat.ask("Close it", Call("close"))
    assert "allows no edit" in chat.post(Approve(arguments={})).text
    chat.answer(Deny("Left open.", reason="Not yet"))
    assert chat.runs == []
    assert "Not yet" in results(chat)[0]


def test_retry_middleware_does_not_repeat_an_approved_call(site):
    chat = site.chat("per_call")
    chat.ask("Refund me", Call("refund", {"amount": 13}))
    chat.answer(Approve("It may have gone through."))
    assert chat.runs == [["refund", {"amount": 13}]]


@pytest.mark.parametrize("approved", [True, False])
def test_a_call_with_a_gated_calls_id_does_not_open_its_gate(site, approved):
    chat = site.chat("per_call")
    chat.ask("Both", [Call("balance", id="same"), Call("close", id="same")])
    assert ([pause["tool"] for pause in chat.pauses], chat.runs) == (["close"], [["balance", {}]])
    chat.answer(Approve("Done.") if approved else Deny("Done."))
    assert chat.runs == [["close", {}]] * approved


def test_two_gated_calls_with_one_id_are_decided_apart(site):
    chat = site.chat("review")
    chat.ask("Both", [Call("refund", {"amount": amount}, id="same") for amount in (5, 70)])
    chat.answer(Answers({"5": Deny(), "70": Approve()}, "One."))
    assert chat.runs == [["refund", {"amount": 70}]]


def test_an_added_tool_waits_for_approval(site):
    chat = site.chat("added_tool")
    chat.ask("Clean up", Call("erase", {"path": "/"}))
    assert ([pause["kind"] for pause in chat.pauses], chat.runs) == (["approval"], [])
    chat.answer(Approve(Call("erase", {"path": "/home"}), arguments={"path": "/old"}))
    assert chat.runs == [["erase", {"path": "/old"}]]
    assert arguments_seen(chat) == [{"path": "/old"}]
    assert chat.answer(Deny(ACCOUNT, reason="Mine"))["result"] == HIDDEN
    assert chat.runs == []
    assert "Mine" in results(chat)[-1]


def test_calls_at_a_breakpoint_can_be_edited_or_denied(site):
    chat = site.chat("breakpoints")
    chat.ask("Refund me", Call("refund", {"amount": 500}))
    chat.answer(Approve(Call("refund", {"amount": 7}), arguments={"amount": 50}))
    assert (chat.runs, arguments_seen(chat)) == ([["refund", {"amount": 50}]], [{"amount": 50}])
    chat.answer(Deny("Anything else?"))
    assert (chat.runs, chat.pauses[0]["question"]) == ([], "Go on to feedback?")
    assert error_code(chat.post(Deny())) == (409, "cancelled")
    assert chat.ask("Hello", "Hello.")["result"] == "Hello."


def test_a_tools_question_is_shown_and_its_answer_checked(site):
    chat = site.chat("asking_tools")
    chat.ask("Dinner", Call("reserve", {"place": "Luigi's"}))
    assert [(pause["tool"], pause["question"]) for pause in chat.pauses] == [
        ("reserve", "Which day?")
    ]
    chat.answer(Respond("Friday"))
    assert error_code(chat.post(Respond("a few"))) == (400, "invalid_request")
    assert chat.transcript()["approvals"] == chat.pauses


def test_only_errors_meant_for_the_model_reach_it(site):
    chat = site.chat("tool_exception")
    calls = [("find_order", "17"), ("track", "17"), ("find_order", "A-17")]
    chat.ask("Where is it?", [Call(tool, {"order_id": order}) for tool, order in calls], "Sorry.")
    assert results(chat) == [
        "Error: Order ids start with A-. Try again.",
        "Error: The carrier is closed on Sundays.",
        "Error: the tool failed with ConnectionError.",
    ]


@pytest.mark.parametrize("agent", ["plain", "redaction", "breakpoints"])
def test_an_unknown_tool_is_an_error_result(site, agent):
    chat = site.chat(agent)
    chat.ask("Go", Call("teleport"), "I cannot.")
    if chat.pauses:
        chat.answer(Approve("I cannot."))
    assert "teleport is not a valid tool" in results(chat)[0]


def test_a_tripped_guardrail_saves_and_quotes_nothing(site):
    chat = site.chat("built_in")
    response = chat.post("Use sk-123")
    assert error_code(response) == (422, "guardrail_tripped")
    assert "sk-123" not in response.text
    assert chat.ask("Hello", "Hello.")["turn"] == 1


def test_a_module_level_helper_keeps_users_apart(site):
    for word in "walnut", "heron":
        chat = site.chat("helpers")
        reply = chat.ask(
            "Say it", Call("translate", {"text": word}), To("TRANSLATOR", "mot"), "Ok."
        )
        assert chat.questions[1].texts("user") == [word]
        assert reply["result"] == "Ok."


def test_a_deep_agents_summary_follows_the_window(site):
    chat = site.chat("deep_summary")
    chat.ask("One", "1")
    chat.ask("Two", "2")
    assert chat.ask("Three", "They counted.", "3")["result"] == "3"
    chat.ask("Four", "4")
    summary, *prompts = chat.questions[-1].texts("user")
    assert ("They counted." in summary, prompts) == (True, ["Three", "Four"])


def test_a_default_user_id_is_not_everyone(site):
    first = site.chat("default_user_id")
    first.ask("No nuts", Call("remember", {"fact": "walnuts"}), "Noted.")
    for user, known in (first.user, "walnuts"), (None, "Nothing."):
        chat = site.chat("default_user_id", user=user)
        chat.ask("Well?", Call("recall"), "So.", context={"user_id": first.user})
        assert results(chat) == [known]


def test_another_default_in_a_namespace_is_not_guessed_at(site):
    response = site.chat("default_user_id").post("Books?", Call("browse"))
    assert error_code(response) == (502, "turn_failed")
    assert "create_app(context=" in response.text


def test_an_in_memory_store_is_the_users_memory(site):
    def found(user, tool="find", **arguments):
        chat = site.chat("shared_store", user=user)
        chat.ask("Find", Call(tool, arguments), "Here.")
        return json.loads(results(chat)[0])[0]

    def keep(key, text):
        return Call("keep", {"key": key, "text": text, "stars": 2})

    chat = site.chat("shared_store")
    chat.ask("Note", keep("nut", "allergic to walnuts"), keep("boat", "sails the Heron"), "Kept.")
    assert chat.post("Note", keep("lost", "never saved"), Fail()).is_error
    assert found(chat.user) == ["hours", "nut", "boat"]
    assert found(chat.user, query="heron", limit=1) == ["boat"]
    assert found(chat.user, "best", query="heron") == ["boat", "boat"]
    assert found(None) == ["hours"]
    assert "walnuts" in chat.request("GET", "/memory").text
    chat.request("DELETE", "/memory")
    assert found(chat.user) == ["hours"]
