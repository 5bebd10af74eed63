"""What AutoGen's agents do on the server that has no counterpart on the bare framework."""

import json

import pytest

from app.demo.wires.anthropic import THOUGHT
from tests.faithful import Answers, Approve, Call, Deny, Respond, To, on
from tests.faithful.agent_files import constants
from tests.harness import Fail, Reply, error_code, say
from tests.harness.texts import mentions

pytestmark = on("autogen")


def refund(amount, **more):
    return Call("refund", {"amount": amount}, **more)


def of_type(frames, kind, field="text"):
    typed = (f if isinstance(f, dict) else {"type": "text", "text": f} for f in frames)
    return [frame[field] for frame in typed if frame["type"] == kind]


def results(chat):
    return [(call["tool"], call["result"]) for call in chat.reply["tool_calls"]]


def sent(chat):
    return json.dumps([question.body for question in chat.questions])


def test_a_denied_call_does_not_run_under_its_neighbours_id(site):
    chat = site.chat("review")
    chat.ask("Both", [Call("look_up", {"order": "A"}, id="same"), refund(5, id="same")])
    assert ([pause["tool"] for pause in chat.pauses], chat.runs) == (["refund"], [])
    chat.answer(Deny("No refund.", reason="Over the limit"))
    assert chat.runs == [["look_up", {"order": "A"}]]
    found, denied = chat.questions[0].texts("tool")
    assert (found, "Over the limit" in denied) == ("Order A is late.", True)


@pytest.mark.parametrize(
    ("agent", "before", "after"),
    [
        ("review", [], []),
        ("society", ["A letter."], ["We paid.", "Payé."]),
        ("helpers", [Call("expert", {"task": "Pay"})], ["Done."]),
    ],
)
def test_edited_arguments_run_and_are_in_the_history(site, agent, before, after):
    chat = site.chat(agent)
    chat.ask("Refund me", *before, refund(500))
    assert error_code(chat.post(Approve(arguments={"amount": "all"}))) == (400, "invalid_request")
    chat.answer(Approve("Paid.", *after, arguments={"amount": 50}))
    assert chat.runs == [["refund", {"amount": 50}]]
    assert [c.arguments for m in chat.questions[0].messages for c in m.calls] == [{"amount": 50}]
    assert results(chat).count(("refund", "Refunded 50.")) == 1


def test_only_a_tool_error_is_quoted(site):
    chat = site.chat("review")
    chat.ask("Check", [Call("check", {"order": "17"}), Call("check", {"order": "A-17"})], "Hm.")
    assert chat.questions[-1].texts("tool") == [
        "Error: Order ids start with A-.",
        "Error: the tool failed with OSError.",
    ]


def test_a_tool_of_the_server_waits_for_approval_in_a_team(site):
    chat = site.chat("server_tools")
    chat.ask("Write", "Draft.", say("Publishing.", Call("publish", {"title": "a"})))
    assert (chat.reply["result"], chat.runs) == ("Draft.\n\nPublishing.", [])
    frames = chat.stream(Approve(Call("finish"), "Out.", arguments={"title": "b"}))
    assert chat.runs == [["publish", {"title": "b"}]]
    assert (of_type(frames, "speaker", "name"), chat.reply["result"]) == (["editor"], "Out.")
    assert results(chat) == [("publish", "Published."), ("finish", "Ending.")]


def test_a_question_is_what_the_last_speaker_said(site):
    chat = site.chat("user_proxy")
    assert chat.ask("Book a table", "Which day?")["result"] == "Which day?"
    [pause] = chat.pauses
    assert (pause["kind"], pause["question"]) == ("question", "Which day?")
    chat.answer(Respond({"day": "Thursday"}, "BOOKED"))
    assert chat.questions[0].texts("user") == ["Book a table", '{"day": "Thursday"}']
    assert (chat.reply["result"], results(chat)) == (
        "BOOKED",
        [("interrupt", '{"day": "Thursday"}')],
    )


def test_a_handoff_asks_what_was_said_with_it(site):
    chat = site.chat("swarm_proxy")
    chat.ask("Refund me", say("How much?", Call("transfer_to_customer")))
    assert [pause["question"] for pause in chat.pauses] == ["How much?"]
    assert chat.answer(Deny("Bye. TERMINATE", reason="Never mind"))["result"] == "Bye. TERMINATE"
    assert chat.questions[0].texts("user")[-1] == "Denied. Never mind"


def test_helpers_that_wait_together_and_a_call_beside_them(site):
    chat = site.chat("helpers")
    calls = [Call(tool, {"task": tool}) for tool in ("expert", "desk", "translate")]
    calls.append(Call("expert", {"task": "Later"}))
    steps = To("EXPERT", refund(11)), To("WRITER", "Letter."), To("CLERK", refund(22))
    chat.ask("All", To("LEAD", calls), To("TRANSLATOR", "Mot."), *steps)
    steps = To("EXPERT", "First.", "Second."), To("CLERK", "Refused."), To("LEAD", "Done.")
    chat.answer(Answers({"11": Approve(), "22": Deny()}, *steps))
    assert (chat.runs, chat.reply["result"]) == ([["refund", {"amount": 11}]], "Done.")
    assert "TRANSLATOR" not in sent(chat)
    told = ["First.", "writer: Letter.\n\nclerk: Refused.", "Mot.", "Second."]
    assert chat.questions[-1].texts("tool") == told


@pytest.mark.parametrize("tool", ["expert", "desk", "translate"])
def test_a_helper_at_module_level_keeps_users_and_failed_turns_apart(site, tool):
    def use(chat, task, ending="Outer."):
        return chat.post("Go", To("LEAD", Call(tool, {"task": task}), ending))

    chat, other = site.chat("helpers"), site.chat("helpers")
    assert use(chat, "walnuts").json()["result"] == "Outer."
    assert use(chat, "lost", Fail(401)).is_error
    assert use(other, "pears").is_success
    assert "walnuts" not in sent(other)
    assert use(chat, "plums").is_success
    assert [text for text in chat.questions[1].texts("user") if ":" not in text] == [
        "walnuts",
        "plums",
    ]


def test_a_team_at_module_level_keeps_users_apart(site):
    chat, other = site.chat("reflection"), site.chat("reflection")
    chat.ask("On walnuts", "Verse.")
    other.ask("On pears", "Verse.")
    assert other.questions[0].texts("user") == ["On pears"]


def test_an_agent_inside_a_function_never_runs_a_tool_that_needs_approval(site):
    chat = site.chat("helpers")
    response = chat.post("Go", Call("translate", {"task": "Pay"}), refund(5))
    assert (error_code(response), chat.runs) == ((502, "turn_failed"), [])
    assert "AgentTool" in response.text


@pytest.mark.parametrize("agent", ["redaction", "redaction_live"])
def test_the_reply_is_what_a_filter_left(site, agent):
    chat, clean = site.chat(agent), "It is [hidden]. #1"
    frames = chat.stream("My account?", "Safe", "It is 4417-2290.")
    assert chat.reply["result"] == clean
    assert not mentions(json.dumps(chat.transcript()), "4417")
    if agent == "redaction_live":
        assert of_type(frames, "replace") == [clean]
    else:
        assert (of_type(frames, "text"), of_type(frames, "replace")) == ([clean], [])


@pytest.mark.parametrize("agent", ["review", "plain"])
def test_reasoning_is_in_neither_the_stream_nor_the_result(site, agent):
    chat, call = site.chat(agent), Call("look_up", {"order": "A"})
    for steps in (
        [Reply("", [call], thinks=True), Reply("Late, <think> I.", thinks=True)],
        [Reply(f"<think>{THOUGHT}</think>", [call]), f"<think>{THOUGHT}</think>\nLate, <think> I."],
    ):
        frames = chat.stream(site.model.script(*steps))
        assert "".join(of_type(frames, "text")) == chat.reply["result"] == "Late, <think> I."
        assert (chat.reply["output"], of_type(frames, "replace")) == ("Late, <think> I.", [])


def test_structured_output_goes_with_the_servers_tools(site):
    chat, ticket = site.chat("structured"), {"topic": "tea", "mood": "happy"}
    assert chat.ask("Tea", Call("remember", {"fact": "Likes tea"}), ticket)["output"] == ticket
    assert results(chat) == [("remember", "Remembered.")]


def test_a_list_memory_at_module_level_is_each_users_own(site):
    def shown(user=None):
        chat = site.chat("memory", user=user)
        chat.ask("Hello", "Hi.")
        return [text for text in ("Be kind", "at nine", "metric", "lost") if text in sent(chat)]

    chat = site.chat("memory")
    chat.ask("Keep it", Call("prefer", {"text": "metric"}), "Kept.")
    assert chat.post("Keep it", Call("prefer", {"text": "lost"}), Fail(401)).is_error
    assert (shown(chat.user), shown()) == (["Be kind", "at nine", "metric"], ["Be kind", "at nine"])
    assert "metric" in chat.request("GET", "/memory").text
    chat.ask("Forget it", Call("forget"), "Forgotten.")
    assert shown(chat.user) == ["Be kind", "at nine"]


def test_user_memory_shows_the_best_match_and_the_newest(site):
    chat, facts = site.chat("user_memory"), ["Owns Heron", "Hates fog", "Drinks tea"]
    calls = [Call("keep", {"text": fact}) for fact in facts[:2]]
    chat.ask("Keep these", *calls, Call("remember", {"fact": facts[2]}), "Kept.")
    assert results(chat)[0] == ("keep", "Owns Heron {'n': 1}")
    for user, expected in (chat.user, ["Owns Heron", "Drinks tea"]), (None, []):
        later = site.chat("user_memory", user=user)
        later.ask("Where is Heron?", "At sea.")
        assert [fact for fact in facts if fact in sent(later)] == expected


def test_the_list_memory_of_an_agent_inside_a_function_is_each_users_own(site):
    for secret in "walnuts", "pears":
        chat = site.chat("user_memory")
        chat.ask("Listen", Call("confide", {"text": secret}), "Written.", "Done.")
        system = "".join(chat.questions[1].texts("system"))
        assert [word for word in ("walnuts", "pears") if word in system] == [secret]


def test_a_context_object_is_refused(site):
    assert "current_turn()" in site.refusal("context")


def test_magentic_one_goes_on_past_its_default_of_twenty_rounds(site):
    chat, ledger = site.chat("magentic"), constants("autogen", "magentic")
    rounds = [ledger["WORK"], "Working."] * 22
    reply = chat.ask("Work", "Facts.", "A plan.", *rounds, ledger["WORK"] | ledger["DONE"], "Done.")
    assert reply["result"].count("Working.") == 22
