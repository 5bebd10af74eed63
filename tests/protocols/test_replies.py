"""Questions, reviewed calls, filtered text and unfinished replies, on each protocol."""

import json

import pytest

from app.server.protocols.responses import inputs, schemas
from app.server.protocols.revisions import revised
from app.server.sessions.formats import digest
from tests.conformance.steps import runs
from tests.harness import Blocked, Call, Fail, Reply, Rules, Tokens, new_id, say
from tests.harness.texts import mentions
from tests.protocols.chats import Chat
from tests.protocols.clients import check_schemas, decisions, refusal, respond, sdk
from tests.protocols.projects import ANA, SETTINGS, with_protocols

pytestmark = pytest.mark.xdist_group("protocols-replies")
TOKENS = Tokens(input=90, output=20, cached=64, reasoning=8)


@pytest.fixture(scope="module")
def server(serve_module):
    project = with_protocols("langgraph").with_agent("talkative")
    server = serve_module(project, AGENT_STREAM_TEXT="live", **SETTINGS)
    server.http.headers.update(ANA)
    return server


def resolved(run, payload):
    return [answer | {"payload": payload} for answer in run.answers()]


def leaking(model):
    steps = say("A secret.", Call("count")), say("On 1111-2222.", Call("count")), "It is 3333-4444."
    return model.script(*steps)


@pytest.mark.parametrize(
    ("texts", "whole", "expected"),
    [
        (["a", "bad", "c"], "a*c", ["a", "*", "c"]),
        (["bad", "b"], "b", ["", "b"]),
        (["aa", "aa"], "aaa", ["aa", "a"]),
        (["a", "b", "c"], "xyz", ["", "", "xyz"]),
    ],
)
def test_a_replacement_is_spread_over_the_messages(texts, whole, expected):
    assert revised(texts, whole) == expected


@pytest.mark.parametrize(
    ("payload", "value"),
    [
        ("Porto", "Porto"),
        ({"city": "Porto"}, {"city": "Porto"}),
        (0, 0),
        ({"approved": False}, False),
        ({"approved": True}, True),
        ({"approved": True, "answer": {"approved": False}}, {"approved": False}),
    ],
)
def test_ag_ui_answers_a_question(model, thread, payload, value):
    paused = thread.run(prompt := f"ask {new_id()}")
    [interrupt] = paused.last["outcome"]["interrupts"]
    assert (interrupt["reason"], interrupt["message"]) == ("input_required", "Which <b>city</b>?")
    assert thread.attempt(resume=[{"interruptId": interrupt["id"], "status": "resolved"}]).error
    thread.run(resume=resolved(paused, payload))
    assert model.prompts_seen(prompt) == [prompt, f"answer={value!r}"]


def test_ag_ui_passes_on_edits_and_reasons(model, thread, effect):
    edited = effect.with_name("edited")
    prompt = model.script(*(Call("spend", {"path": str(effect)}) for _ in range(2)))
    paused = thread.run(prompt)
    assert "editedArgs" in paused.last["outcome"]["interrupts"][0]["responseSchema"]["properties"]
    for bad in ({"path": 7}, "text"):
        run = thread.attempt(resume=resolved(paused, {"approved": True, "editedArgs": bad}))
        assert run.error == "invalid_request"
    edit = {"approved": True, "editedArgs": {"path": str(edited)}}
    paused = thread.run(resume=resolved(paused, edit))
    run = thread.run(resume=resolved(paused, {"approved": False, "reason": "Once", "note": 1}))
    assert (runs(effect), runs(edited), run.warnings) == (0, 1, ["payload_ignored"])
    assert "Once" in model.saw(prompt)[-1][1]


def test_an_ag_ui_client_ends_up_with_the_filtered_text(model, thread):
    thread.run(first := model.script(Call("count"), "Counted."))
    before = list(thread.messages)
    assert "3333-4444" in thread.run(prompt := leaking(model)).text
    assert thread.messages[: len(before)] == before
    assert [(m["role"], m["content"], "toolCalls" in m) for m in thread.messages[5:]] == [
        *(("assistant", "", True), ("tool", "count=2", False)),
        *(("assistant", "On [hidden].", True), ("tool", "count=3", False)),
        ("assistant", "It is [hidden].", False),
    ]
    thread.run(last := model.script())
    assert model.prompts_seen(last) == [first, prompt, last]


def test_ag_ui_gives_the_output_the_usage_and_why_a_reply_ended(model, thread):
    run = thread.run(model.script(Reply("The tot", finish="length", tokens=TOKENS)))
    assert (run.text, run.warnings) == ("The tot", ["reply_cut"])
    [usage] = run.last["usage"]
    assert (usage["cachedInputTokens"], usage["reasoningTokens"]) == (64, 8)
    assert thread.run(f"plan {new_id()}").last["result"] == {"city": "Porto", "days": 2}


def test_ag_ui_names_the_kind_of_a_warning(model, thread):
    thread.run(model.script("word " * 2000))
    assert thread.run(model.script(rules=Rules(window=1000))).warnings == ["turns_dropped"]


@pytest.mark.parametrize("earlier", [0, 1])
@pytest.mark.parametrize("code", ["context_overflow", "guardrail_tripped"])
def test_a_refused_message_does_not_block_its_thread(server, model, thread, effect, code, earlier):
    prompts = [model.script() for _ in range(earlier)]
    for prompt in prompts:
        thread.run(prompt)
    if code == "context_overflow":
        bad = model.script(prompt=f"{new_id()} " * 500, rules=Rules(window=1000))
    else:
        bad = model.script(Blocked())
    assert [thread.attempt(bad).error, thread.attempt().error] == [code, code]
    prompts.append(model.script(Call("spend", {"path": str(effect)})))
    paused = thread.run(prompts[-1])
    assert paused.warnings == ["message_left_out"]
    thread.run(resume=paused.answers())
    assert (model.prompts_seen(prompts[-1]), runs(effect)) == (prompts, 1)
    thread.cut_after(prompts[-1])
    thread.run()  # regenerated
    assert model.prompts_seen(prompts[-1]) == prompts
    assert thread.run(last := model.script()).warnings == []
    assert model.prompts_seen(last) == [*prompts, last]


def test_only_a_lasting_failure_leaves_a_message_out(model, thread):
    assert thread.attempt(model.script(Blocked())).error == "guardrail_tripped"
    assert thread.attempt(failed := model.script(Fail())).error == "turn_failed"
    thread.run("again")
    assert model.questions[-1].texts("user") == [f"{failed}\n\nagain"]


@pytest.mark.parametrize("answer", ["Porto", {"city": "Porto"}])
def test_responses_answers_a_question(server, model, answer):
    paused = respond(server, prompt := f"form {new_id()}")
    assert paused.output[-1].question == {"fields": ["city"]}
    [said], key = decisions(paused), {"extra_headers": {"Idempotency-Key": "k"}}
    denial = [said | {"approve": False, "answer": answer}]
    assert refusal(respond, server, denial, paused) == (400, "invalid_request", "input")
    done = respond(server, [said | {"answer": answer}], paused, **key)
    assert model.prompts_seen(prompt) == [prompt, f"answer={answer!r}"]
    assert respond(server, [said | {"answer": answer}], paused, **key) == done
    other = [said | {"answer": "Faro"}]
    assert refusal(respond, server, other, paused, **key)[1] == "idempotency_conflict"


@pytest.mark.parametrize("form", [dict, json.dumps])
def test_responses_passes_on_edits_and_reasons(server, model, effect, form):
    edited = effect.with_name("edited")
    prompt = model.script(*(Call("spend", {"path": str(effect)}) for _ in range(2)))
    [said] = decisions(paused := respond(server, prompt))
    for bad in (form({"path": 7}), "{", "[]"):
        assert refusal(respond, server, [said | {"arguments": bad}], paused)[0] == 400
    paused = respond(server, [said | {"arguments": form({"path": str(edited)})}], paused)
    assert json.loads(paused.output[0].arguments) == {"path": str(edited)}
    respond(server, [decisions(paused, False)[0] | {"reason": "Once"}], paused)
    assert (runs(effect), runs(edited)) == (0, 1)
    assert "Once" in model.saw(prompt)[-1][1]


def test_the_digest_of_a_stored_request_has_not_changed():
    said = {"type": "mcp_approval_response", "approval_request_id": "a", "approve": False}
    body = schemas.parse({"input": [said | {"reason": "No"}], "conversation": "c"})
    released = "ad3a09cb3ec5683cc39a90147ed79f71"  # as commit 36094ad made it
    assert digest(inputs.meaning(body)) == released


@pytest.mark.parametrize("mode", ["live", "checked"])
def test_a_responses_stream_ends_with_the_filtered_text(server, serve, model, mode):
    if mode == "checked":
        server = serve(server.project, AGENT_STREAM_TEXT=mode, AGENT_SHOW_REASONING=1, **SETTINGS)
        steps = Reply("One.", [Call("count")], thinks=True), "Two."
        kinds = [item.type for item in respond(server, model.script(*steps)).output]
        assert kinds == ["message", "mcp_call", "message"]  # no filter sees reasoning
    with sdk(server).stream(model="any", input=leaking(model)) as stream:
        done = [event.item for event in stream if event.type == "response.output_item.done"]
        final = stream.get_final_response()
    stored = sdk(server).retrieve(final.id)
    assert final.output_text == stored.output_text == "On [hidden].It is [hidden]."
    assert [item.id for item in final.output] == [item.id for item in stored.output]
    # Live, the message that the filter removed had already begun.
    assert done[mode == "live" :] == stored.output
    assert "secret" not in repr(done)
    replayed = sdk(server).retrieve(final.id, stream=True)
    assert [event.item for event in replayed if event.type == "response.output_item.done"] == done


@pytest.mark.parametrize(
    ("finish", "reason"), [("length", "max_output_tokens"), ("content_filter", "content_filter")]
)
def test_an_unfinished_response_is_incomplete(server, model, finish, reason):
    prompt = model.script(Reply("The tot", finish=finish, tokens=TOKENS))
    *_, last = sdk(server).create(model="any", input=prompt, stream=True)
    response = last.response
    check_schemas(server.http.get(f"/v1/responses/{response.id}").json())
    assert (last.type, response.incomplete_details.reason) == ("response.incomplete", reason)
    assert (response.status, response.output[-1].status) == ("incomplete", "incomplete")
    assert response.usage.input_tokens_details.cached_tokens == 64
    assert response.usage.output_tokens_details.reasoning_tokens == 8
    assert sdk(server).retrieve(response.id) == response
    assert respond(server, model.script(), response).status == "completed"


@pytest.mark.parametrize("stream", [False, True])
def test_a_chat_answers_a_question_in_words(server, model, stream):
    chat = Chat(server, model, stream=stream)
    assert chat.say(prompt := f"ask {new_id()}").startswith("Which <b>city</b>?")
    chat.say("Porto")
    assert model.prompts_seen(prompt) == [prompt, "answer='Porto'"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_chat_ends_with_the_filtered_text_and_goes_on_from_it(server, model, stream):
    chat = Chat(server, model, stream=stream)
    reply = chat.say(first := leaking(model))
    assert reply.endswith("It is [hidden].")
    assert ("3333-4444" in reply) == stream
    chat.say(second := model.script())
    assert (model.prompts_seen(second), chat.warnings) == ([first, second], [])
    assert not mentions(json.dumps(model.asked(second)[-1].body), "3333")


def test_a_chat_gets_structured_output_as_json(server, model):
    reply = Chat(server, model).say(model.script("Planned.", prompt=f"plan {new_id()}"))
    assert reply == 'Planned.\n\n{"city": "Porto", "days": 2}'
