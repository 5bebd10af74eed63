"""What the server adds to Agent Framework, which the bare framework cannot be compared with."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.faithful import Answers, Approve, Call, Deny, Respond, To, agent_files, on
from tests.harness import Fail, Gate, error_code, say
from tests.harness.faults import Reply
from tests.harness.texts import mentions

pytestmark = on("maf")
reviewers = pytest.mark.parametrize("agent", ["review", "review_in_harness", "review_in_workflow"])


def refund(amount):
    return Call("refund", {"amount": amount})


def results(chat):
    return [call["result"] for call in chat.reply["tool_calls"]]


def told(chat):
    """The last model call's results."""
    return chat.questions[-1].texts("tool")


def heard(chat):
    return json.dumps([question.body for question in chat.questions])


@reviewers
def test_edited_arguments_run_and_stay_in_the_history(site, agent):
    chat = site.chat(agent)
    chat.ask("Refund me", refund(500))
    assert error_code(chat.post(Approve(arguments={"amount": "all"}))) == (400, "invalid_request")
    chat.answer(Approve("Done.", arguments={"amount": 50}))
    assert (chat.runs, chat.reply["result"]) == ([["refund", {"amount": 50}]], "Done.")
    assert chat.reply["tool_calls"][0]["arguments"] == {"amount": 50}
    requests = chat.questions
    if agent != "review_in_workflow":  # which starts anew, with only the text
        chat.ask("Thanks")
        requests = [*requests, *chat.questions]
    for request in requests:
        assert [c.arguments for m in request.messages for c in m.calls] == [{"amount": 50}]


@reviewers
def test_a_denial_has_its_reason(site, agent):
    chat, denial = site.chat(agent), "The user denied this tool call. Their reason: Too much"
    chat.ask("Refund me", refund(900))
    chat.answer(Deny("I may not.", reason="Too much"))
    assert (chat.runs, told(chat), results(chat)) == ([], [denial], [denial])
    if agent != "review_in_workflow":
        chat.ask("Pity")
        assert told(chat) == [denial]


@reviewers
def test_only_a_tool_error_is_quoted(site, agent):
    chat = site.chat(agent)
    chat.ask("Find it", [Call("find", {"order": "17"}), Call("find", {"order": "A-17"})], "No.")
    expected = ["Error: Order ids start with A-.", "Error: Function failed."]
    assert told(chat) == results(chat) == expected
    if agent != "review_in_workflow":
        chat.ask("Pity")
        assert told(chat) == expected
    assert "swordfish" not in heard(chat)


@reviewers
def test_a_tool_of_the_server_may_need_approval(site, agent):
    chat = site.chat(agent)
    chat.ask("Wipe it", Call("wipe", {"disk": "c"}))
    assert ([pause["tool"] for pause in chat.pauses], chat.runs) == (["wipe"], [])
    chat.answer(Approve("Gone.", arguments={"disk": "d"}))
    assert (chat.runs, told(chat)) == ([["wipe", {"disk": "d"}]], ["Wiped."])


@reviewers
def test_an_unknown_tool_beside_a_gated_one_is_an_error_result(site, agent):
    chat = site.chat(agent)
    chat.ask("Refund me", [Call("nonesuch", {"a": 1}), refund(5)])
    assert [pause["tool"] for pause in chat.pauses] == ["refund"]
    chat.answer(Approve("Done."))
    assert told(chat) == ['Error: Requested function "nonesuch" not found.', "Refunded 5."]
    assert "nonesuch" not in chat.questions[-1].tools


@pytest.mark.parametrize("approved", [True, False])
def test_a_call_with_a_gated_calls_id_does_not_take_its_answer(site, approved):
    chat = site.chat("review")
    calls = [Call("find", {"order": "1"}, "call_0"), Call("refund", {"amount": 5}, "call_0")]
    chat.ask("Both", calls)
    assert [(pause["tool"], pause["arguments"]) for pause in chat.pauses] == [
        ("refund", {"amount": 5})
    ]
    chat.answer(Approve("Done.") if approved else Deny("Done."))
    assert sorted(tool for tool, _ in chat.runs) == ["find", "refund"][: 1 + approved]


def test_a_harness_in_a_workflow_asks_for_all_approvals_at_once(site):
    chat = site.chat("harness_in_workflow")
    chat.ask("Refund both", [refund(900), refund(7)])
    decisions = {"900": Deny(reason="Too much"), "7": Approve(arguments={"amount": 6})}
    chat.answer(Answers(decisions, "One paid."))
    assert (chat.runs, chat.reply["output"]) == ([["refund", {"amount": 6}]], "One paid.")
    assert told(chat) == ["The user denied this tool call. Their reason: Too much", "Refunded 6."]


def test_a_member_calls_a_tool_of_the_client(site):
    chat = site.chat("harness_in_workflow")
    site.model.cue([Call("pick", {}, "call_pick"), "Red it is."])
    paused = chat.request("POST", f"/client/{chat.session}", json={}).json()
    done = chat.request("POST", f"/client/{chat.session}", json={"call_pick": "red"}).json()
    assert (paused, done) == (["", ["pick"]], ["Red it is.", []])
    assert site.model.questions[-1].texts("tool") == ["red"]


def test_arguments_that_middleware_changes_are_approved_again(site):
    chat = site.chat("review")
    chat.ask("Refund me", refund(5000))
    chat.answer(Approve())
    assert (chat.runs, chat.pauses[0]["arguments"]["amount"]) == ([], 1000)
    chat.answer(Approve("Done."))
    assert chat.runs == [["refund", {"amount": 1000}]]


def test_a_filter_for_whole_responses_lets_nothing_out(site):
    chat = site.chat("redaction")
    looking = say("Mallory? ", Call("find", {"name": "ana"}))
    frames = chat.stream("My account?", looking, "It is 4417-2290.")
    assert chat.reply["result"] == "[hidden]? It is [hidden]."
    assert (results(chat), chat.reply["usage"]["input_tokens"]) == (["Found one."], 20)
    shown = json.dumps([frames, chat.transcript()])
    assert [word for word in ("4417", "Mallory", "9999") if word in shown] == []


@pytest.mark.parametrize("agent", ["stream_filter", "stream_filter_checked"])
def test_a_filter_of_a_streams_result(site, agent):
    chat = site.chat(agent)
    frames = chat.stream("My account?", "It is 4417-2290.")
    assert chat.reply["result"] == chat.reply["output"] == "It is [hidden]."
    assert not mentions(json.dumps([frames, chat.transcript()]), "4417")


def test_middleware_that_ends_a_run_with_no_answer_is_a_guardrail(site):
    chat = site.chat("redaction")
    response = chat.post("Do my homework")
    assert (error_code(response), chat.questions) == ((422, "guardrail_tripped"), [])
    assert "homework" not in response.text
    assert chat.ask("Hello")["turn"] == 1


def test_an_answer_that_does_not_fit_the_format_fails_unless_it_is_a_refusal(site):
    chat = site.chat("structured")
    response = chat.post("A ticket", "Here it is.")
    assert error_code(response) == (502, "turn_failed")
    assert "response_format" in response.text
    prompt = site.model.script(Reply("I cannot.", finish="refusal"))
    assert "response_format" in chat.ask(prompt)["warnings"][0]


@pytest.mark.parametrize(("tool", "helper"), [("check", "CHECKER"), ("desk", "SCRIBE")])
def test_a_workflow_at_module_level_helps_each_user_alone(site, tool, helper):
    for secret in ("first-secret", "second-secret"):
        chat = site.chat("helpers")
        chat.ask("Help", To("CLERK", Call(tool, {"task": secret}), "Done."), To(helper, "Fine"))
        assert (chat.reply["result"], results(chat)) == ("Done.", ["Fine"])
        assert chat.questions[1].texts("user") == [secret]


def test_a_client_that_only_a_tool_knows_is_counted(site):
    reply = site.chat("helpers").ask("Help", To("CLERK", Call("translate", {"text": "a"}), "Done."))
    assert reply["usage"]["input_tokens"] == 30


def test_speakers_are_named(site):
    chat = site.chat("sequential")
    frames = chat.stream("A slogan", To("WRITER", "Draft"), To("EDITOR", "Final"))
    names = [f["name"] for f in frames if isinstance(f, dict) and f["type"] == "speaker"]
    assert names == ["writer", "editor"]
    assert (chat.reply["result"], chat.reply["output"]) == ("Draft\n\nFinal", "Final")


def test_gathered_answers_are_said_once(site):
    reply = site.chat("concurrent").ask("A bike", To("LAWYER", "Law"), To("SELLER", "Sale"))
    assert sorted(reply["result"].split()) == ["Law", "Sale"]


def test_a_group_chat_goes_on_while_another_users_runs(site):
    chat, other, gate = site.chat("round_robin"), site.chat("round_robin"), Gate()
    held = site.model.script(gate, "Held", "Late")
    with ThreadPoolExecutor() as pool:
        body = {"prompt": held, "session_id": other.session}
        waiting = pool.submit(other.request, "POST", "/invocations", json=body)
        gate.wait()
        chat.ask("A poem", To("POET", "Roses"), To("CRITIC", "Trite"))
        assert (chat.reply["result"], chat.reply["output"]) == ("Roses\n\nTrite", "Trite")
        chat.ask("Again", To("POET", "Tulips"), To("CRITIC", "Better"))
        gate.open()
        assert waiting.result().json()["output"] == "Late"
    assert chat.reply["output"] == "Better"
    said = [message.text for message in chat.questions[0].messages[1:]]
    assert said == ["A poem", "Roses", "Trite", "Again"]


def test_magentic_takes_a_second_task(site):
    chat, talk = site.chat("magentic"), agent_files.conversations("maf", "magentic")
    for turn in talk["CONVERSATION"]:
        chat.play(turn)
    chat.ask("Double it", To("MANAGER", "Facts", "Multiply"))
    assert chat.pauses[0]["question"].count("Multiply") == 1
    assert "assistant: It is four" in chat.questions[0].texts("user")[0]


def test_a_handoff_asks_and_ends_when_declined(site):
    chat = site.chat("handoff")
    chat.ask("Hello", "What is wrong?")
    assert [(p["kind"], p["question"]) for p in chat.pauses] == [("question", "What is wrong?")]
    chat.answer(Respond("Nothing", "Sure?"))
    assert chat.answer(Deny())["status"] == "completed"
    chat.ask("I am back", "Welcome")
    said = [message.text for message in chat.questions[0].messages[1:]]
    assert said == ["Hello", "What is wrong?", "Nothing", "Sure?", "I am back"]


def test_an_answer_of_the_wrong_type_is_asked_for_again(site):
    chat = site.chat("own_steps")
    chat.ask("A table")
    chat.answer(Respond({"adults": "many"}))
    assert "adults Input should be a valid integer" in results(chat)[0]
    assert [pause["question"] for pause in chat.pauses] == [{"question": "How many?"}]
    frames = chat.stream(Respond('{"adults": 2}', "On card 4417"))
    assert chat.questions[0].texts("user") == ["A table for 2"]
    assert chat.reply["result"] == "On card [hidden]"
    assert not mentions(json.dumps(frames), "4417")


def test_a_member_keeps_its_state_and_gets_the_context(site):
    chat, other = site.chat("review_in_workflow"), site.chat("review_in_workflow")
    for each, count in ((chat, 1), (chat, 2), (other, 1)):
        each.ask("Count", Call("count"), "Counted.")
        assert results(each) == [f"{count} secret-of-{each.user}"]


def test_a_provider_with_one_user_id_serves_no_other_user(site):
    chat = site.chat("fixed_user")
    assert ("fixed user_id" in chat.post("Hello").text, chat.questions) == (True, [])


def test_file_memory_with_a_scope_is_the_users(site):
    first = site.chat("memory")
    first.ask("Note it", Call("file_memory_write", {"file_name": "Boat.md", "content": "Heron"}))
    lost = Call("file_memory_write", {"file_name": "boat.md", "content": "Sunk"})
    assert first.post("And this", lost, Fail()).is_error
    read = Call("file_memory_read", {"file_name": "boat.md"})
    later, other = site.chat("memory", user=first.user), site.chat("memory")
    for chat, knows in ((later, True), (other, False)):
        chat.ask("My boat?", read)
        assert ("Heron" in results(chat)[0], "Boat.md" in heard(chat)) == (knows, knows)
    later.ask("Forget it", Call("file_memory_delete", {"file_name": "boat.md"}))
    assert "Heron" not in later.request("GET", "/memory").text


def test_a_context_provider_reads_the_users_memory(site):
    first = site.chat("memory")
    first.ask("Note it", Call("remember", {"fact": "Allergic to walnuts"}))
    for chat, knows in ((site.chat("memory", user=first.user), True), (site.chat("memory"), False)):
        chat.ask("Any walnuts in it?")
        assert ("Allergic" in chat.questions[0].texts("system")[0]) == knows


def test_what_the_refusals_advise_works(site):
    chat = site.chat("alternatives")
    chat.ask("Plan", To("LEAD", Call("todos_add", {"todos": [{"title": "wash"}]}), "Planned."))
    chat.ask("Go", To("LEAD", [Call("echo", {"task": "hi"}), Call("payer", {"task": "pay"})]))
    assert [pause["tool"] for pause in chat.pauses] == ["payer"]
    chat.answer(Approve(To("PAYER", Call("pay"), "Paid."), To("LEAD", "Done.")))
    assert (chat.runs, told(chat)[-2:]) == ([["pay", {}]], ["hi!", "Paid."])
    assert "wash" in heard(chat)
    logs = (site.server.project.path / "history-log").iterdir()
    assert any("Planned." in log.read_text() for log in logs)
