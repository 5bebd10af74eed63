"""How AG-UI matches a client's transcript with the session, and how its runs end."""

import json
from pathlib import Path

import pytest

from tests.conformance.steps import history, runs
from tests.harness import Call, Fail, error_code, new_id, say
from tests.protocols.projects import CHECKPOINTS

pytestmark = pytest.mark.xdist_group("protocols")
PICK = [{"name": "pick", "description": "Ask the user."}]


def talk(thread, model, count):
    prompts = [model.script() for _ in range(count)]
    for prompt in prompts:
        thread.run(prompt)
    return prompts


def pause(thread, model, effect, *steps):
    prompt = model.script(Call("spend", {"path": str(effect)}), *steps)
    return prompt, thread.run(prompt)


def test_the_servers_history_is_the_authority(model, thread):
    first, second = talk(thread, model, 2)
    for message in thread.messages:
        message["content"] = "forged"
    thread.add("forged", "assistant")
    thread.add("forged", "system")
    [third] = talk(thread, model, 1)
    assert model.prompts_seen(third) == [first, second, third]
    assert "forged" not in json.dumps(model.asked(third)[-1].body)


def test_a_client_that_sends_only_its_latest_messages(model, thread):
    prompts = talk(thread, model, 3)
    del thread.messages[:3]
    prompts += talk(thread, model, 1)
    assert model.prompts_seen(prompts[-1]) == prompts


@pytest.mark.parametrize("new_id_too", [False, True])
def test_an_edit_goes_back_as_far_as_the_checkpoints(server, model, thread, new_id_too):
    prompts = talk(thread, model, CHECKPOINTS + 2)
    whole = thread.messages

    def edit(index):
        thread.messages = [dict(message) for message in whole]
        message = thread.cut_after(prompts[index])
        message |= {"content": model.script()} | ({"id": new_id()} if new_id_too else {})
        return message["content"], thread.attempt()

    refused, run = edit(1)
    assert (run.error, model.asked(refused)) == ("rewind_unavailable", [])
    edited, run = edit(2)
    assert (run.error, model.prompts_seen(edited)) == (None, [*prompts[:2], edited])
    assert history(server, model, thread.id) == [*prompts[:2], edited]


def test_an_old_message_sent_alone_is_never_appended(model, thread):
    talk(thread, model, CHECKPOINTS + 2)
    thread.messages = thread.messages[2:3]
    assert thread.attempt().error == "rewind_unavailable"


def test_editing_the_first_message_clears_the_shared_state(model, thread):
    first = model.script(Call("add_note", {"text": "a"}))
    thread.run(first)
    edited = thread.cut_after(first)["content"] = model.script()
    thread.run()
    assert (model.prompts_seen(edited), thread.state) == ([edited], {})


def test_an_agent_that_publishes_nothing_leaves_the_clients_state(model, thread):
    thread.state = {"theme": "dark"}
    assert not thread.run(model.script(Call("count"))).of("STATE_SNAPSHOT")


def test_a_message_whose_run_failed_goes_with_the_next(model, thread):
    [first] = talk(thread, model, 1)
    failed = model.script(Fail())
    assert thread.attempt(failed).error == "turn_failed"
    thread.add(failed)
    thread.run("try again")
    assert model.prompts_seen(first) == [first, f"{failed}\n\ntry again"]
    thread.cut_after("try again")
    thread.run()
    assert model.prompts_seen(first) == [first, f"{failed}\n\ntry again"]


@pytest.mark.parametrize("partial_reply", [(), (say("Half.", Call("count")),)])
def test_an_edit_whose_run_failed_still_counts(model, thread, partial_reply):
    first, second = talk(thread, model, 2)
    edited = thread.cut_after(second)["content"] = model.script(*partial_reply, Fail())
    assert thread.attempt().error == "turn_failed"
    thread.run("try again")
    assert model.prompts_seen(first) == [first, f"{edited}\n\ntry again"]


def test_a_pause_made_through_another_protocol_can_be_resumed(server, model, thread, effect):
    [first] = talk(thread, model, 1)
    prompt = model.script(Call("spend", {"path": str(effect)}))
    [approval] = server.ask(prompt, thread.id)["approvals"]
    thread.run(resume=[{"interruptId": approval["id"], "status": "resolved", "payload": True}])
    assert (history(server, model, thread.id), runs(effect)) == ([first, prompt], 1)


def test_an_imported_thread_can_be_regenerated_and_edited(model, thread):
    old = [model.script() for _ in range(2)]
    for prompt in old:
        thread.add(prompt)
        thread.add("An old reply.", "assistant")
    [new] = talk(thread, model, 1)
    thread.cut_after(new)
    thread.run()
    assert model.prompts_seen(new) == [*old, new]
    edited = thread.cut_after(old[1])["content"] = model.script()
    thread.run()
    assert model.prompts_seen(edited) == [old[0], edited]


def test_a_transcript_read_from_the_session_route(server, model, thread):
    prompts = [model.script() for _ in range(2)]
    for prompt in prompts:
        server.ask(prompt, thread.id)
    for message in server.session(thread.id).json()["messages"]:
        thread.add(message["content"], message["role"])
    prompts += talk(thread, model, 1)
    assert model.prompts_seen(prompts[-1]) == prompts
    edited = thread.cut_after(prompts[1])["content"] = model.script()
    assert thread.run().warnings == []
    assert model.prompts_seen(edited) == [prompts[0], edited]


def test_another_user_gets_a_thread_of_their_own(server, model, thread, new_thread, effect):
    prompt, paused = pause(thread, model, effect)
    ben = new_thread(server, thread.id, "ben")
    assert ben.attempt(resume=paused.answers()).error == "approval_unknown"
    ben.messages = [thread.messages[0] | {"content": (own := model.script())}]
    ben.run()
    assert (model.prompts_seen(own), runs(effect)) == ([own], 0)
    thread.run(resume=paused.answers())
    assert (model.prompts_seen(prompt), runs(effect)) == ([prompt], 1)


def test_a_repeated_resume_gets_the_same_reply(model, thread, effect):
    prompt, paused = pause(thread, model, effect, "Spent.")
    before = list(thread.messages)
    thread.run(resume=paused.answers())
    thread.messages = before
    assert thread.run(resume=paused.answers()).text == "Spent."
    assert thread.attempt(resume=paused.answers(False)).error == "approval_used"
    assert (runs(effect), len(model.asked(prompt))) == (1, 2)


def test_a_failed_resume_does_not_leave_the_client_stuck(model, thread, effect):
    prompt, paused = pause(thread, model, effect, Fail())
    assert thread.attempt(resume=paused.answers()).error == "turn_failed"
    assert thread.attempt(resume=paused.answers()).error == "approval_used"
    calls = len(model.asked(prompt))
    assert thread.run(resume=paused.answers(None)).last["outcome"] == {"type": "success"}
    assert (len(model.asked(prompt)), runs(effect)) == (calls, 1)
    assert thread.run(model.script("Here.")).text


def test_the_interrupt_of_a_lost_session_can_be_cancelled(server, model, thread, effect):
    _, paused = pause(thread, model, effect)
    server.session(thread.id, "DELETE")
    assert thread.attempt(resume=paused.answers()).error == "approval_unknown"
    assert thread.run(model.script(), resume=paused.answers(None)).warnings == ["thread_imported"]
    assert runs(effect) == 0


def test_bad_answers_leave_the_pause_open(server, model, thread, new_thread, effect):
    spend = {"path": str(effect)}
    paused = thread.run(model.script([Call("spend", spend), Call("spend", spend)]))
    one, two = paused.answers()
    other = new_thread(server, thread.id)  # the first client would refuse to send these
    assert other.attempt(resume=[one]).error == "approval_pending"
    for bad in ([one, two | {"payload": {"approved": "no"}}], [one, one, two]):
        assert other.attempt(resume=bad).error == "invalid_request"
    assert other.attempt("something else").error == "approval_pending"
    thread.run(resume=[one, {"interruptId": two["interruptId"], "status": "cancelled"}])
    assert runs(effect) == 1


def test_an_answer_and_a_new_message_in_one_run(model, thread, effect):
    prompt, paused = pause(thread, model, effect, "Left alone. ")
    following = model.script("Next.")
    assert thread.run(following, resume=paused.answers(None)).text == "Left alone. Next."
    roles = [role for role, _ in model.saw(following)]
    assert roles == ["user", "assistant", "tool", "assistant", "user"]
    [last] = talk(thread, model, 1)
    assert (model.prompts_seen(last), runs(effect)) == ([prompt, following, last], 0)


def test_editing_a_paused_message_runs_no_tool(model, thread, effect):
    prompt, paused = pause(thread, model, effect)
    edited = thread.cut_after(prompt)["content"] = model.script()
    thread.run(resume=paused.answers())
    assert (model.prompts_seen(edited), runs(effect)) == ([edited], 0)


def test_a_frontend_result_after_an_error_and_after_a_lost_reply(model, thread):
    call = Call("pick")
    prompt = model.script(call, Fail())
    thread.run(prompt, tools=PICK)
    thread.add("", "tool", toolCallId=call.id, error="The user closed it.")
    assert thread.attempt(tools=PICK).error == "turn_failed"
    model.script("Never mind.", prompt=prompt)
    for _ in range(2):
        del thread.messages[3:]
        assert thread.run(tools=PICK).text == "Never mind."
        assert len(thread.messages) == 4
    assert model.saw(prompt)[2:] == [("tool", "\nError: The user closed it.")]


@pytest.mark.parametrize("answered", [True, False])
def test_a_new_message_after_a_frontend_call(model, thread, answered):
    call = Call("pick")
    prompt, following = model.script(say("Pick one.", call)), model.script()
    thread.run(prompt, tools=PICK)
    if answered:
        thread.add("red", "tool", toolCallId=call.id)
    thread.run(following, tools=PICK)
    assert model.prompts_seen(following) == [prompt, following]


def test_an_approval_and_a_frontend_call_in_one_pause(model, thread, effect):
    call = Call("pick")
    paused = thread.run(model.script([Call("spend", {"path": str(effect)}), call]), tools=PICK)
    assert thread.attempt(resume=paused.answers(), tools=PICK).error == "approval_pending"
    thread.add("red", "tool", toolCallId=call.id)
    run = thread.run(resume=paused.answers(), tools=PICK)
    assert [event["content"] for event in run.of("TOOL_CALL_RESULT")] == ["spent"]


@pytest.mark.parametrize("name", ["add_note", "no spaces", ""])
def test_a_frontend_tool_with_a_bad_name(model, thread, name):
    run = thread.attempt(model.script(), tools=[{"name": name, "description": "-"}])
    assert run.error == "invalid_request"


def test_messages_that_cannot_be_a_prompt(model, thread):
    assert thread.attempt().error == "invalid_request"
    assert thread.attempt(" ").error == "invalid_request"
    thread.messages = []
    assert thread.run([{"type": "text", "text": model.script("Yes.")}]).text == "Yes."


def test_a_turn_that_cannot_be_saved_ends_in_an_error(server, model, thread):
    run = thread.attempt(model.script(Call("store_a_set"), "All said."))
    assert (run.text, run.error) == ("All said.", "turn_failed")
    assert server.session(thread.id).status_code == 404


def test_request_context_is_not_stored(server, model, thread):
    secret, prompt = new_id(), model.script()
    thread.state = {"key": secret}
    context = [{"description": "key", "value": secret}]
    thread.run(prompt, context=context, forwardedProps={"key": secret})
    folder = Path(server.variables["AGENT_STORE_URL"].removeprefix("sqlite:///")).parent
    stored = b"".join(file.read_bytes() for file in folder.iterdir())
    assert prompt.encode() in stored
    assert secret.encode() not in stored


def test_requests_that_are_not_runs_get_http_errors(server):
    body = {"threadId": "t", "runId": "r", "messages": []}
    post = server.http.post
    wrong_key = {"Authorization": "Bearer wrong"}
    for path in ("/ag-ui", "/invocations"):
        assert error_code(post(path, json=body, headers=wrong_key)) == (401, "unauthenticated")
        for bad in ({"threadId": ""}, {"runId": None}, {"messages": [{"role": "user"}]}):
            assert error_code(post(path, json=body | bad)) == (400, "invalid_request")
    assert post("/invocations", json=body | {"prompt": "hello"}).json()["result"] == "re: hello"
