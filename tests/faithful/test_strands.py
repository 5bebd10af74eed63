"""What the server adds to Strands, where the bare framework has nothing to compare with."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.faithful import Approve, Call, Deny, Respond, To, on
from tests.harness import Fail, Gate, error_code, new_id

pytestmark = on("strands")


def refund(amount):
    return Call("refund", {"amount": amount})


def handoff(to, **context):
    return Call("handoff_to_agent", {"agent_name": to, "message": "Yours", "context": context})


def sent(chat):
    return json.dumps([question.body for question in chat.questions])


def of_type(frames, kind):
    return [frame for frame in frames if isinstance(frame, dict) and frame.get("type") == kind]


def calls_seen(question):
    return [call.arguments for message in question.messages for call in message.calls]


def test_a_team_names_its_speakers_and_ends_with_the_last_answer(site):
    chat = site.chat("graph")
    frames = chat.stream("A slogan", To("WRITER", "Rough draft"), To("EDITOR", "Final wording"))
    assert [f["name"] for f in of_type(frames, "speaker")] == ["writer", "editor"]
    assert chat.reply["result"] == "Rough draft\n\nFinal wording"
    assert chat.reply["output"] == "Final wording"
    assert chat.reply["usage"]["output_tokens"] == 10


def test_a_swarm_keeps_its_conversation_and_knowledge_for_each_session(site):
    chat, other = site.chat("swarm"), site.chat("swarm")
    chat.ask("I am Ida", handoff("billing", boat="Heron"), "Passing you on.", refund(5))
    chat.answer(Approve("Refunded, Ida."))
    chat.ask("Who am I?", handoff("billing"), "Again.", "Ida.")
    for question in chat.questions[0], chat.questions[-1]:
        assert [m.text for m in question.messages[1:3]] == ["I am Ida", "Refunded, Ida."]
        assert "Heron" in question.messages[3].text
    other.ask("Who am I?", "A stranger.")
    assert "Ida" not in sent(other)
    assert "Heron" not in sent(other)


def test_a_swarm_that_fails_saves_nothing(site):
    chat = site.chat("swarm")
    refused = chat.post("Lost one", Fail(401, "Bad key"))
    assert error_code(refused) == (502, "turn_failed")
    assert "API key" in refused.text
    endless = chat.post("Lost two", *[handoff("triage"), "Mine."] * 3)
    assert error_code(endless) == (502, "turn_failed")
    assert "limit" in endless.text
    chat.ask("Hello", "Hello there.")
    assert "Lost" not in sent(chat)


def test_a_team_at_module_level_pauses_for_two_users_at_once(site):
    ida, joe = site.chat("graph_nested"), site.chat("graph_nested")
    assert ida.ask("Buy rope", Call("order", {"item": "rope"}))["result"] == "8 letters"
    joe.ask("Buy tar", Call("order", {"item": "tar"}))
    assert "Buy rope" not in sent(joe)
    ida.answer(Approve("Bought."))
    assert ida.runs == [["order", {"item": "rope"}]]
    joe.answer(Deny("Not bought."))
    assert ida.answer(Respond("yes", "We have it."))["output"] == "We have it."
    assert "Buy tar" not in sent(ida)
    assert joe.answer(Respond("no"))["result"] == "No report, then."
    assert joe.ask("Buy oars", "None left.")["approvals"][0]["kind"] == "question"


@pytest.mark.parametrize(
    ("tool", "role", "lasts"),
    [
        ("translate", "TRANSLATOR", True),
        ("poet", "POET", False),
        ("debate", "CHAIR", False),
        ("judge", "JUDGE", False),
        ("convene", "MAYOR", False),
    ],
)
def test_a_helper_keeps_users_apart(site, tool, role, lasts):
    ida, joe = site.chat("shared_helper"), site.chat("shared_helper")

    def heard(chat, text):
        call = Call(tool, {"input" if tool == "poet" else "text": text})
        assert chat.ask("Go", To("CLERK", call, "Done."), To(role, "Hm"))["result"] == "Done."
        assert "Hm" in chat.reply["tool_calls"][0]["result"]
        return json.dumps(chat.questions[1].body)

    heard(ida, "walnuts")
    assert "walnuts" not in heard(joe, "lanterns")
    again = heard(ida, "more")
    assert ("walnuts" in again, "lanterns" in again) == (lasts, False)


def test_a_helper_at_module_level_works_for_two_users_at_once(site):
    model, gate = site.model, Gate()
    slow, quick = model.script(gate, "lent"), model.script("vite")

    def translate(text):
        body = {"prompt": model.script(Call("translate", {"text": text})), "session_id": new_id()}
        reply = site.chat("shared_helper").request("POST", "/invocations", json=body).json()
        return reply["tool_calls"][0]["result"].strip()

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(translate, slow)
        gate.wait()
        assert translate(quick) == "vite"
        gate.open()
        assert waiting.result() == "lent"
    assert model.prompts_seen(quick) == [quick]


def test_an_agent_at_module_level_keeps_sessions_apart(site):
    ida, joe = site.chat("terminal"), site.chat("terminal")
    ida.ask("I am Ida", "Hello.")
    joe.ask("I am Joe", "Hello.")
    ida.ask("Who am I?", "Ida.")
    assert ida.questions[0].texts("user") == ["I am Ida", "Who am I?"]


def test_a_question_says_what_it_asks(site):
    [pause] = site.chat("questions").ask("Book a trip", Call("book"))["approvals"]
    assert (pause["kind"], pause["tool"], pause["question"]) == ("question", "book", "Which city?")


@pytest.mark.parametrize(
    ("agent", "opening"), [("approval", []), ("swarm", [handoff("billing"), "Passing you on."])]
)
def test_edited_arguments_run_and_are_remembered(site, agent, opening):
    chat = site.chat(agent)
    chat.ask("Refund me", *opening, refund(500))
    assert error_code(chat.post(Approve(arguments={"amount": "all"}))) == (400, "invalid_request")
    chat.answer(Approve("Done.", arguments={"amount": 50}))
    assert chat.runs == [["refund", {"amount": 50}]]
    assert calls_seen(chat.questions[0]) == [{"amount": 50}]


def test_edited_arguments_reach_a_helpers_call(site):
    chat = site.chat("orchestrator")
    chat.ask("Pay", Call("banker", {"input": "The rent"}))
    chat.answer(Approve(Call("pay", {"amount": 700})))
    chat.answer(Approve("Paid.", "It is paid.", arguments={"amount": 70}))
    assert chat.runs == [["pay", {"amount": 70}]]
    assert calls_seen(chat.questions[0]) == [{"amount": 70}]


@pytest.mark.parametrize("decide", [Approve, Deny])
def test_a_gate_holds_beside_another_call_with_the_same_id(site, decide):
    chat = site.chat("policies")
    calls = [Call("stock", id="same"), Call("refund", {"amount": 5}, id="same")]
    assert [pause["tool"] for pause in chat.ask("Both", calls)["approvals"]] == ["refund"]
    assert {tool for tool, _ in chat.runs} == {"stock"}
    chat.answer(decide("Done."))
    assert [tool for tool, _ in chat.runs] == ["refund"] * (decide is Approve)


def test_a_window_holds_whole_turns_of_a_member_that_runs_twice(site):
    chat = site.chat("graph_review")
    verdicts = [Call("Verdict", {"good": good}) for good in (False, True)]
    for prompt in "One", "Two", "Three":
        chat.ask(prompt, To("WRITER", f"{prompt} a", f"{prompt} b"), To("CRITIC", *verdicts))
    assert chat.questions[0].texts("assistant") == ["Two a", "Two b"]


def test_the_model_hears_why_a_call_was_denied(site):
    chat = site.chat("approval")
    chat.ask("Refund me", refund(900))
    chat.answer(Deny("I may not.", reason="Over the daily limit"))
    assert chat.runs == []
    assert "Over the daily limit" in chat.questions[0].texts("tool")[0]


def test_an_approver_sees_the_arguments_as_a_hook_left_them(site):
    [pause] = site.chat("policies").ask("Refund me", refund(500))["approvals"]
    assert (pause["kind"], pause["arguments"]) == ("approval", {"amount": 100})


@pytest.mark.parametrize("tool", ["gated_once", "gated_twice"])
def test_a_tool_of_the_servers_that_needs_approval_asks_once(site, tool):
    chat = site.chat("terminal")
    [pause] = chat.ask("Send it", Call(tool, {"text": "one"}))["approvals"]
    assert (pause["kind"], chat.runs) == ("approval", [])
    chat.answer(Approve(Call(tool, {"text": "three"}), arguments={"text": "two"}))
    assert chat.runs == [["send", {"text": "two"}]]
    assert chat.answer(Deny("Not sent."))["result"] == "Not sent."
    assert chat.runs == []


def test_only_errors_meant_for_the_model_reach_it(site):
    chat = site.chat("terminal")
    calls = [Call("find_order", {"order_id": given}) for given in ("17", "A-", "A-17")]
    chat.ask("Find it", [*calls, Call("find_order"), Call("no_such_tool")], "Sorry.")
    meant, corrected, hidden, invalid, unknown = chat.questions[-1].texts("tool")
    assert corrected == "Error: Give the number after A-."
    assert meant == "Error: Order ids start with A-."
    assert hidden == "Error: the tool failed with ValueError."
    assert "order_id" in invalid
    assert "no_such_tool" in unknown


def test_errors_of_a_helper_and_of_strands_tools(site):
    chat = site.chat("corrections")
    chat.ask("Try both", [Call("porter", {"input": "Well?"}), Call("read_plan")], "Sorry.")
    corrected, hidden = chat.questions[-1].texts("tool")
    assert corrected.endswith("Name the room.")
    assert hidden == "Error: the tool failed with Exception."


@pytest.mark.parametrize("point", ["MODEL", "ADDED", "LATE", "OUTPUT", "GUARD", "RETRY", "SWAP"])
def test_what_a_filter_removes_is_in_no_result_or_transcript(site, point):
    steps = Call("account"), f"It is {point}-4417.", "It is [hidden]."
    live, checked = site.chat("redaction_live"), site.chat("redaction")
    replaced = of_type(live.stream("Which?", *steps), "replace")
    assert replaced[-1]["text"] == live.reply["result"] == "It is [hidden]."
    assert "-4417" not in json.dumps([live.reply, live.transcript()["messages"]])
    frames = checked.stream("Which?", *steps)
    assert [frame for frame in frames if isinstance(frame, str)] == ["It is [hidden]."]


def test_a_delegates_answer_is_as_its_parents_filter_left_it(site):
    reply = site.chat("redaction").ask("Which?", Call("expert", {"input": "?"}), "It is TOOL-4417.")
    assert reply["result"] == reply["output"] == "It is [hidden]."


def test_a_hook_cannot_run_an_approved_call_again(site):
    chat = site.chat("policies")
    chat.ask("Refund me", refund(13))
    chat.answer(Approve("Done."))
    assert [tool for tool, _ in chat.runs] == ["refund"]


def test_a_hook_can_trip_a_guardrail(site):
    chat = site.chat("redaction")
    response = chat.post("Lost", "It is TRIP-4417.")
    assert error_code(response) == (422, "guardrail_tripped")
    assert "TRIP" not in response.text
    chat.ask("Hello", "Hello there.")
    assert "Lost" not in sent(chat)


def test_a_memory_store_is_the_callers_and_commits_with_the_turn(site):
    def add(fact):
        return Call("add_memory", {"entries": [fact], "stores": ["facts"]})

    chat, other = site.chat("memory"), site.chat("memory")
    chat.ask("Note this", add("My boat is Heron"), add("My boat is Heron"), "Noted.")
    assert chat.post("And this", add("My boat is Lost"), Fail(401, "Bad key")).is_error
    assert chat.request("GET", "/memory").text.count("My boat") == 1
    later = site.chat("memory", user=chat.user)
    for each, knows in (later, True), (other, False):
        each.ask("Tell me of my boat", Call("search_memory", {"query": "boat"}), "Well.")
        assert ("Heron" in each.questions[0].texts("user")[-1]) == knows
        assert ("Heron" in each.questions[1].texts("tool")[-1]) == knows


def test_extracted_facts_are_saved_with_the_turn_and_counted(site):
    chat = site.chat("memory_extraction")
    reply = chat.ask("I cannot eat walnuts", "I see.", '[{"content": "Allergic to walnuts"}]')
    assert (reply["result"], reply["usage"]["output_tokens"]) == ("I see.", 10)
    later = site.chat("memory_extraction", user=chat.user)
    later.ask("A cake with walnuts?", "Better not.", "[]")
    assert "Allergic to walnuts" in later.questions[0].texts("user")[-1]
