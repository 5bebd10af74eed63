"""OpenAI Agents: what the server adds to the bare SDK, which the oracle cannot compare."""

import json

import pytest

from app.demo.conversation import RawReply
from app.demo.wires.openai_responses import USAGE
from tests.faithful import Answers, Approve, Call, Deny, To, on
from tests.harness import error_code, say
from tests.harness.texts import mentions
from tests.harness.wires import openai_responses
from tests.sessions.stored import newest_snapshot

pytestmark = on("openai-agents")
ALLOWED = To("JUDGE", {"is_homework": False})


def refund(amount, **options):
    return Call("refund", {"amount": amount}, **options)


def calls_seen(question):
    return [call.arguments for message in question.messages for call in message.calls]


def results(reply):
    return {call["tool"]: call["result"] for call in reply["tool_calls"]}


def shown(frames):
    text = ""
    for frame in frames:
        if isinstance(frame, str):
            text += frame
        elif frame["type"] == "replace":
            text = frame["text"]
    return text


def of_type(kind, frames):
    return [frame for frame in frames if isinstance(frame, dict) and frame["type"] == kind]


def snapshot(chat):
    path = chat.site.server.project.path / f"{chat.agent}.sessions.db"
    return newest_snapshot(path, chat.session)


def item(**fields):
    """A step that answers with one item of the Responses API."""

    def step(question):
        response = openai_responses._response(status="completed", output=[fields], usage=USAGE)
        raise RawReply(
            lambda _: openai_responses._stream([("response.completed", {"response": response})])
        )

    return step


def test_edited_arguments_run_and_stay_in_the_history(site):
    chat = site.chat("approval")
    chat.ask("Refund both", [refund(500), refund(7)])
    for bad in ({"amount": "much"}, {"amuont": 5}):
        assert error_code(chat.post(Approve(arguments=bad))) == (400, "invalid_request")
    edit = {": 500": Approve(arguments={"amount": 50}), ": 7": Deny(reason="Too small")}
    chat.answer(Answers(edit, refund(900)))
    assert chat.runs == [["refund", {"amount": 50}]]
    assert sorted(chat.questions[0].texts("tool")) == [
        "Refunded 50.",
        "The user denied this tool call. Their reason: Too small",
    ]
    chat.answer(Approve("Done.", arguments={"amount": 90}))
    assert chat.runs == [["refund", {"amount": 90}]]
    chat.ask("Thanks", "Welcome.")
    assert calls_seen(chat.questions[0]) == [{"amount": 50}, {"amount": 7}, {"amount": 90}]


def test_a_helpers_edited_call_passes_its_guardrails(site):
    chat = site.chat("tool_guardrails")
    chat.ask("Dig", Call("archive", {"input": "Dig"}), Call("dig", {"text": "order"}))
    reply = chat.answer(Approve(Call("dig", {"text": "name"}), arguments={"text": "sk-1"}))
    assert chat.runs == [["no_keys", {"text": "sk-1"}]]
    assert results(reply)["dig"] == "Remove the key first."
    chat.answer(Approve("Found.", "Done.", arguments={"text": "date"}))
    assert chat.runs == [["no_keys", {"text": "date"}], ["look_up", {"text": "date"}]]
    assert calls_seen(chat.questions[0]) == [{"text": "sk-1"}, {"text": "date"}]


def test_an_edited_call_of_a_helper_survives_the_helpers_own_pause(site):
    chat = site.chat("helpers")
    chat.ask("Publish", Call("edit", {"input": "Draft"}))
    chat.answer(Approve(Call("publish", {"text": "A"}), arguments={"input": "Final"}))
    assert chat.questions[0].texts("user") == ["Final"]
    reply = chat.answer(Approve("The helper's words.", "It is out."))
    assert (reply["result"], chat.runs) == ("It is out.", [["publish", {"text": "A"}]])
    assert calls_seen(chat.questions[-1]) == [{"input": "Final"}]


def test_a_call_does_not_run_on_arguments_that_its_approver_could_not_see(site):
    chat = site.chat("server_tools")
    chat.ask("Send it all", Call("transfer", {"amount": float("inf")}))
    assert chat.pauses[0]["arguments"] == {"amount": None}
    chat.answer(Approve("I could not."))
    assert chat.runs == []
    assert "not the arguments that were approved" in chat.questions[0].texts("tool")[0]


@pytest.mark.parametrize("approved", [True, False])
def test_a_gate_holds_beside_a_call_with_the_same_id(site, approved):
    chat = site.chat("server_tools")
    chat.ask("Both", [Call("add", {"item": "tea"}, "call_0"), Call("transfer", {}, "call_0")])
    assert ([pause["tool"] for pause in chat.pauses], chat.runs) == (["transfer"], [])
    again = Call("transfer", {}, "call_0")
    chat.answer(Approve(again) if approved else Deny(again))
    assert chat.runs == [["transfer", {}]] * approved
    assert [pause["tool"] for pause in chat.pauses] == ["transfer"]


def test_memory_follows_its_user_past_a_handoff(site):
    chat = site.chat("handoffs")
    chat.ask("Note", Call("transfer_to_billing"), Call("remember", {"fact": "Pays by card"}), "Ok.")
    for user, knows in ((chat.user, True), (None, False)):
        reply = site.chat("handoffs", user).ask("How?", Call("recall", {"query": "card"}), "So.")
        assert ("Pays by card" in results(reply)["recall"]) == knows


def test_an_edit_reaches_the_agents_own_mcp_server(site):
    chat = site.chat("mcp_server")
    chat.ask("Erase it", Call("erase", {"page": "all"}))
    chat.answer(Approve("Erased.", arguments={"page": "one"}))
    assert chat.runs == [["erase", {"page": "one"}]]
    assert calls_seen(chat.questions[0]) == [{"page": "one"}]


def test_an_added_tool_that_needs_approval_pauses(site):
    chat = site.chat("server_tools")
    chat.ask("Send 5", Call("transfer", {"amount": 5}))
    assert (chat.runs, chat.pauses[0]["kind"]) == ([], "approval")
    chat.answer(Approve(Call("transfer", {"amount": 6}), arguments={"amount": 4}))
    assert chat.runs == [["transfer", {"amount": 4}]]
    chat.answer(Deny("Only once."))
    assert chat.runs == []


def test_an_edit_may_fit_any_agents_tool_of_that_name(site):
    chat = site.chat("server_tools")
    chat.ask("Buy", Call("apart", {"input": "Buy"}), Call("buy"))
    assert chat.post(Approve(arguments={"count": "many"})).status_code == 400
    chat.answer(Approve("Bought.", "Done.", arguments={}))
    chat.ask("More", Call("transfer_to_porter"), Call("buy", {"count": 9}))
    assert chat.answer(Approve(arguments={"count": 2}))["output"] == "Bought 2."


@pytest.mark.parametrize("way", [[], [Call("apart", {"input": "Go"})], [Call("by_hand")]])
def test_only_a_tool_error_is_quoted_to_the_model(site, way):
    chat = site.chat("server_tools")
    orders = [Call("find_order", {"order": order}) for order in ("17", "A-17")]
    chat.ask("Find it", *way, *orders, Call("unknown"), "No luck.", "No luck.")
    told, hidden, unknown = chat.questions[len(way) + 3].texts("tool")
    assert told == "Error: Order ids start with A-."
    assert hidden == "Error: the tool failed with ConnectionError."
    assert "unknown" in unknown


def test_a_pause_saves_only_what_the_turn_changed_in_the_context(site):
    chat = site.chat("server_tools")
    chat.ask("Buy tea", Call("add", {"item": "tea"}), Call("apart", {"input": "Go"}), Call("buy"))
    assert "key-of-" not in snapshot(chat)
    chat.answer(Approve("Bought.", "Done."))
    assert chat.runs == [["buy", {"token": f"key-of-{chat.user}", "cart": ["tea"]}]]


def test_a_tripwire_saves_and_quotes_nothing(site):
    chat = site.chat("guardrails")
    chat.ask("Hello", ALLOWED, "Hi.")
    for steps in ([To("JUDGE", {"is_homework": True})], [ALLOWED, "The code is 7731"]):
        refused = chat.post("Blocked", *steps)
        assert error_code(refused) == (422, "guardrail_tripped")
        assert not mentions(refused.text, "7731")
    assert chat.ask("Goodbye", ALLOWED, "Bye.")["turn"] == 2
    assert [m.text for m in chat.questions[-1].messages] == ["Hello", "Hi.", "Goodbye"]
    assert "code is" not in site.server.log


@pytest.mark.parametrize(
    ("agent", "steps", "secret"),
    [
        ("tool_guardrails", [Call("look_up", {"text": "ssn"})], "is 5550100"),
        ("server_tools", [Call("transfer_to_porter"), Call("door_code")], "is 7731"),
        ("checked", ["The code is 7731"], "The code"),
    ],
)
def test_a_stream_does_not_show_what_tripped_a_guardrail(site, agent, steps, secret):
    frames = site.chat(agent).stream("Tell me", *steps)
    assert "guardrail_tripped" in json.dumps(frames[-1])
    assert secret not in json.dumps(frames)


@pytest.mark.parametrize("agent", ["redaction", "live"])
def test_the_reply_is_what_the_hooks_left(site, agent):
    chat = site.chat(agent)
    frames = chat.stream("Account?", say("For 4417-2290: ", Call("balance")), "4417-2290 has 12.")
    assert shown(frames) == chat.reply["result"] == "For [hidden]: [hidden] has 12."
    assert "4417-" not in json.dumps(chat.transcript()["messages"])
    assert len(of_type("replace", frames)) == (2 if agent == "live" else 0)


def test_the_reply_is_the_object_as_its_validators_left_it(site):
    chat = site.chat("structured")
    event = {"name": "Fair", "day": "2030-05-17"}
    assert chat.ask("Fair", json.dumps(event, indent=1))["result"] == json.dumps(event, indent=1)
    reply = chat.ask("Call", event | {"name": "Call 5550100"})
    assert json.loads(reply["result"]) == reply["output"] == event | {"name": "Call [hidden]"}


def test_speakers_are_named_after_handoffs_only(site):
    def speakers(frames):
        return [frame["name"] for frame in of_type("speaker", frames)]

    chat = site.chat("handoffs")
    steps = say("One moment.", Call("transfer_to_billing")), say("Let me see.", refund(5))
    assert speakers(chat.stream("My bill", *steps)) == ["Triage", "Billing"]
    assert chat.reply["result"] == "One moment.\n\nLet me see."
    assert speakers(chat.stream(Approve("Refunded."))) == ["Billing"]
    assert chat.reply["result"] == chat.reply["output"] == "Refunded."
    frames = site.chat("helpers").stream("Dog?", Call("dictate", {"input": "dog"}), "chien", "Oui.")
    assert (speakers(frames), shown(frames)) == ([], "Oui.")


@pytest.mark.parametrize(
    ("call", "asked", "edit", "run"),
    [
        (
            {"type": "shell_call", "action": {"commands": ["echo a"]}, "status": "completed"},
            {"commands": ["echo a"]},
            {"commands": ["echo b"]},
            ["shell", {"commands": ["echo b"]}],
        ),
        (
            {"type": "custom_tool_call", "name": "sql", "input": "SELECT a"},
            {"raw": "SELECT a"},
            {"raw": "SELECT b"},
            ["sql", {"text": "SELECT b"}],
        ),
    ],
)
def test_an_approver_sees_and_edits_a_built_in_tools_call(site, call, asked, edit, run):
    chat = site.chat("built_in_tools")
    chat.ask("Do it", item(id="item_1", call_id="call_1", **call))
    assert [(pause["tool"], pause["arguments"]) for pause in chat.pauses] == [(run[0], asked)]
    reply = chat.answer(Approve("Done.", arguments=edit))
    assert chat.runs == [run]
    assert "done" in results(reply)[run[0]]
    assert " a" not in json.dumps(chat.questions[0].body["input"])


def test_a_hosted_call_is_approved_as_it_is_or_not_at_all(site):
    call = {"name": "search", "arguments": '{"q": "a"}', "server_label": "wiki"}
    request = item(type="mcp_approval_request", id="mcpr_1", **call)
    chat = site.chat("built_in_tools")
    chat.ask("Search", request)
    assert error_code(chat.post(Approve(arguments={"q": "b"}))) == (400, "invalid_request")
    assert chat.questions == []
    made = item(type="mcp_call", id="mcp_1", approval_request_id="mcpr_1", output="Found", **call)
    assert results(chat.answer(Approve(made, "Done."))) == {"search": "Found"}
