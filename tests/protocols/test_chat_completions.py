"""Chat Completions, through the official client."""

import json
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.conformance.steps import history, runs
from tests.harness import Call, Fail, Gate, new_id, say
from tests.harness.faults import Reply, Rules
from tests.protocols.chats import Chat, client
from tests.protocols.clients import refusal
from tests.protocols.projects import CHECKPOINTS

pytestmark = pytest.mark.xdist_group("protocols")
WAYS = {
    "no header": dict,
    "session header": lambda: {"X-Session-Id": new_id()},
    "open webui": lambda: {"X-OpenWebUI-Chat-Id": new_id()},
}


@pytest.fixture(params=WAYS)
def chat(request, server, model):
    return Chat(server, model, WAYS[request.param](), stream=request.param != "session header")


@pytest.fixture
def named(server, model):
    return Chat(server, model, {"X-OpenWebUI-Chat-Id": new_id()}, stream=True)


def test_the_listed_models_answer(server):
    names = [each.id for each in client(server).models.list()]
    assert names == ["agent", "agent-tasks"]
    for name in names:
        assert client(server).models.retrieve(name).id == name
        asked = {"model": name, "messages": [{"role": "user", "content": "Hello"}]}
        reply = client(server).chat.completions.create(**asked)
        assert (reply.model, reply.choices[0].message.content) == (name, "re: Hello")
    assert refusal(client(server).models.retrieve, "other")[:2] == (404, "not_found")
    assert refusal(client(server, "nobody").models.list)[:2] == (401, "unauthenticated")


@pytest.mark.parametrize("usage", [False, True])
def test_a_stream_has_a_role_text_an_ending_and_usage_if_asked(server, model, usage):
    prompt = model.script(say("On it.", Call("count")), "All done.")
    body = {"messages": [{"role": "user", "content": prompt}], "stream": True}
    body |= {"stream_options": {"include_usage": usage}, "temperature": 0.2, "max_tokens": 5}
    lines = server.http.post("/v1/chat/completions", json=body).text.split("\n\n")
    *chunks, done = [line.removeprefix("data: ") for line in lines if line.startswith("data: ")]
    chunks = [openai.types.chat.ChatCompletionChunk.model_validate_json(each) for each in chunks]
    choices = [chunk.choices[0] for chunk in chunks if chunk.choices]
    assert (done, choices[0].delta.role) == ("[DONE]", "assistant")
    assert "".join(each.delta.content or "" for each in choices) == "On it.\n\nAll done."
    assert [each.finish_reason for each in choices if each.finish_reason] == ["stop"]
    assert not any(each.delta.tool_calls for each in choices)
    assert [chunk.usage.total_tokens for chunk in chunks if not chunk.choices] == [30] * usage


def test_a_replay_goes_on_with_tool_state_and_is_not_added_twice(chat, model):
    prompts = [chat.use("add_note", text=text) for text in "abcde"]
    assert chat.notes() == [*"abcde"]
    assert model.prompts_seen(chat.prompts[-1]) == [*prompts, chat.prompts[-1]]
    assert not chat.warnings


def test_a_regenerate_or_an_edit_branches_and_the_old_branch_stays(chat, model):
    first, second = chat.use("add_note", text="kept"), chat.use("add_note", text="old")
    old = list(chat.messages)
    chat.cut(second)
    chat.say(model.script("Another reply.", prompt=second))
    assert model.prompts_seen(second) == [first, second]
    assert chat.notes() == ["kept"]
    chat.cut(second)
    chat.use("add_note", text="new")
    assert chat.notes() == ["kept", "new"]
    chat.messages = old
    assert chat.notes() == ["kept", "old"]
    chat.cut(first)
    assert chat.notes() == []


def test_an_edit_behind_the_checkpoints_goes_on_from_the_text(chat, model):
    prompts = [chat.use("add_note", text="a") for _ in range(CHECKPOINTS + 4)]
    chat.cut(prompts[1])
    chat.say(edited := model.script())
    assert model.prompts_seen(edited) == [prompts[0], edited]
    assert "goes on from the text" in chat.warnings[0]


def test_a_chat_that_begins_alike_gets_nothing_of_another(server, model):
    opening = f"Hello {new_id()}"
    chats = [Chat(server, model), Chat(server, model), Chat(server, model, user="ben")]
    for chat in chats:
        chat.say(opening)
    for number, chat in enumerate(chats):
        chat.use("add_note", text=str(number))
    assert [chat.notes() for chat in chats] == [["0"], ["1"], ["2"]]
    assert len({chat.session for chat in chats}) == 3
    thief = Chat(server, model, user="ben")
    thief.messages = list(chats[0].messages)
    assert thief.notes() == []
    assert model.prompts_seen(thief.prompts[-1]) == thief.prompts


def test_it_is_the_same_session_on_invocations(chat, server, model):
    first = chat.use("add_note", text="from chat")
    server.ask(between := model.script(Call("add_note", {"text": "from curl"})), chat.session)
    assert chat.notes() == ["from chat", "from curl"]
    assert history(server, model, chat.session) == [first, between, chat.prompts[-1]]


def test_a_client_may_send_only_its_newest_message(server, model):
    chat = Chat(server, model, {"X-Session-Id": new_id()})
    for text in "ab":
        chat.use("add_note", text=text)
        chat.messages = []
    assert chat.notes() == ["a", "b"]


def test_a_named_chat_survives_what_applications_do_to_a_replay(named, model):
    named.use("add_note", text="a")
    named.use("add_note", text="b")
    named.messages[-2]["content"] = "The question, without its retrieval template"
    named.use("add_note", text="c")
    named.messages[-1]["content"] = "A reply that was stopped half"
    named.use("add_note", text="d")
    del named.messages[:4]
    assert named.notes() == [*"abcd"]


def test_what_another_model_said_meanwhile_reaches_the_agent(named, model):
    named.use("add_note", text="a")
    named.messages += [
        {"role": "user", "content": "Ping?"},
        {"role": "assistant", "content": "Pong"},
    ]
    named.say("Go on")
    assert "user: Ping?\n\nassistant: Pong" in model.questions[-1].texts("user")[-1]
    assert named.notes() == ["a"]


@pytest.mark.parametrize(("word", "times"), [("approve", 1), (" Yes. ", 1), ("DENY", 0)])
def test_an_approval_is_asked_and_answered_in_text(chat, model, effect, word, times):
    chat.use("add_note", text="a")
    question = chat.say(model.script(Call("spend", {"path": str(effect)}), "Over."))
    assert all(part in question for part in ("`spend`", json.dumps(str(effect)), "`approve`"))
    assert [each["tool"] for each in chat.last["approvals"]] == ["spend"]
    assert (chat.say(word), runs(effect)) == ("Over.", times)
    answered = list(chat.messages)
    chat.cut(word)
    assert refusal(chat.say, word)[:2] == (409, "approval_used")
    chat.messages = answered
    assert (chat.notes(), runs(effect)) == (["a"], times)


def test_any_other_message_denies_and_is_then_run(chat, model, effect):
    chat.say(asked := model.script(Call("spend", {"path": str(effect)}), "I will not."))
    other = f"I approve of {new_id()}"
    assert (chat.say(other), runs(effect)) == (f"re: {other}", 0)
    assert model.prompts_seen(other) == [asked, other]
    assert "did not approve" in dict(model.saw(other))["tool"]


def test_a_yes_cannot_approve_what_its_chat_was_not_shown(chat, server, model, effect):
    chat.say(model.script("Shall I go on?"))
    server.ask(model.script(Call("spend", {"path": str(effect)})), chat.session)
    assert (refusal(chat.say, "yes")[:2], runs(effect)) == ((409, "approval_used"), 0)


def test_a_refused_message_does_not_block_the_chat(chat, model):
    first, rules = chat.use("add_note", text="a"), Rules(window=3000)
    long, short = model.script(prompt="word " * 5000, rules=rules), model.script()
    model.script(prompt=f"{long}\n\n{short}", rules=rules)
    with pytest.raises(openai.APIError, match="context length"):
        chat.say(long)
    chat.say(short)
    assert (model.prompts_seen(short), len(chat.warnings)) == ([first, short], 1)
    assert chat.notes() == ["a"]


def test_nor_does_one_that_is_refused_in_unknown_words(chat, model):
    first, long = chat.use("add_note", text="a"), model.script(Fail(400, "Zu viel Text."))
    second, third = model.script(), model.script()
    for joined in f"{long}\n\n{second}", f"{long}\n\n{second}\n\n{third}":
        model.script(Fail(400, "Zu viel Text."), prompt=joined)
    for message in long, second:
        with pytest.raises(openai.APIError, match="HTTP 400"):
            chat.say(message)
    chat.say(third)
    assert model.questions[-1].texts("user") == [first, f"{second}\n\n{third}"]


def test_a_failure_after_a_tool_has_a_status_that_no_client_repeats(server, model, effect):
    prompt = model.script(Call("touch", {"path": str(effect)}), Fail())
    assert refusal(Chat(server, model).say, prompt)[:2] == (400, "turn_failed")
    assert refusal(Chat(server, model).say, model.script(Fail()))[:2] == (502, "turn_failed")
    with pytest.raises(openai.APIError, match="not saved"):
        Chat(server, model, stream=True).say(model.script(Fail()))
    assert runs(effect) == 1


@pytest.mark.parametrize("turns_before", [0, 1])
def test_an_sdks_retry_gets_the_first_reply(server, model, effect, turns_before):
    chat, gate = Chat(server, model), Gate()
    for _ in range(turns_before):
        chat.say(model.script())
    prompt = model.script(Call("touch", {"path": str(effect)}), gate, "Once.")
    body = {"messages": [*chat.messages, {"role": "user", "content": prompt}]}

    def post(retries):
        headers = {"x-stainless-retry-count": retries}
        return server.http.post("/v1/chat/completions", json=body, headers=headers).json()

    with ThreadPoolExecutor() as pool:
        first = pool.submit(post, "0")
        gate.wait()
        second = pool.submit(post, "1")
        gate.open()
    replies = [first.result(), second.result(), post("2")]
    assert {reply["choices"][0]["message"]["content"] for reply in replies} == {"Once."}
    assert runs(effect) == 1


@pytest.mark.parametrize(
    ("headers", "name"), [({"X-Task": "title_generation"}, "agent"), ({}, "agent-tasks")]
)
def test_a_task_goes_to_the_bare_model_while_the_chat_is_busy(named, server, model, headers, name):
    gate, before = Gate(), server.http.get("/sessions").json()["sessions"]
    task = Chat(server, model, named.headers | headers)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(named.say, prompt := model.script(gate, "Done."))
        gate.wait()
        title = task.say(asked := model.script("A title"), model=name)
        gate.open()
    assert (title, running.result()) == ("A title", "Done.")
    [question] = model.asked(asked)
    assert question.body["messages"] == [{"role": "user", "content": asked}]
    assert "tools" not in question.body
    assert history(server, model, named.session) == [prompt]
    assert server.http.get("/sessions").json()["sessions"][1:2] == before[:1]


def test_a_title_request_that_nothing_marks_is_no_turn_either(named, server, model, tmp_path):
    first = named.use("add_note", text="a")
    Chat(server, model, named.headers).say("### Task: Generate a title")
    Chat(server, model, named.headers).use("touch", path=str(tmp_path / "ran"))
    assert runs(tmp_path / "ran") == 0
    assert server.session(named.session).json()["turn"] == 1
    assert history(server, model, named.session) == [first]


def test_instructions_reach_the_model_and_the_rest_is_reported(server, model):
    chat, prompt = Chat(server, model), model.script(Reply("Cut", finish="length"))
    chat.messages = [{"role": "system", "content": "Be brief."}]
    tools = [{"type": "function", "function": {"name": "pick"}}]
    chat.say(prompt, tools=tools, stop=["."], top_p=0.5, response_format={"type": "json_object"})
    [question] = model.asked(prompt)
    assert "Be brief.\n\nAnswer with one JSON object" in question.texts("system")[0]
    assert "pick" not in json.dumps(question.body["tools"])
    assert ["stop" in chat.warnings[0], "AGENT_CHAT_CLIENT_TOOLS" in chat.warnings[1]] == [True] * 2
    assert chat.last["choices"][0]["finish_reason"] == "length"
    assert refusal(chat.say, "Two, please", n=2) == (400, "unsupported_parameter", "n")


STEPS = st.lists(st.tuples(st.sampled_from(["say", "say", "edit", "fail"]), st.integers(0, 3)))


@settings(max_examples=8, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(steps=STEPS.filter(lambda steps: 3 < len(steps) < 9), way=st.sampled_from(sorted(WAYS)))
def test_the_model_always_sees_the_clients_history(server, model, steps, way):
    headers = WAYS[way]()
    chat = Chat(server, model, headers, stream=True)
    for step, back in steps:
        # With X-Session-Id alone, a first message cannot be told from a client's newest.
        editable = chat.prompts[way == "session header" :]
        if step == "edit" and editable:
            chat.cut(editable[-1 - back % len(editable)])
        if step == "fail":
            with pytest.raises(openai.APIError):
                chat.say(model.script(Fail()))
            chat.messages.pop()
        else:
            chat.say(prompt := model.script())
            assert model.saw(prompt) == [(m["role"], m["content"]) for m in chat.messages[:-1]]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)
PARTS = st.fixed_dictionaries(
    {"type": st.sampled_from(["text", "image_url", "file", "input_audio"])},
    optional={
        "text": st.text(max_size=5),
        "image_url": st.just({"url": "data:image/png;base64,AAAA"}) | st.just("data:"),
        "file": st.fixed_dictionaries({}, optional={"file_data": st.text(max_size=8)}),
    },
)
MESSAGES = st.fixed_dictionaries(
    {"role": st.sampled_from(["user", "user", "assistant", "tool", "system"])},
    optional={
        "content": st.text(max_size=5) | st.lists(PARTS, max_size=2),
        "tool_calls": st.just([{"id": "a", "function": {"name": "b"}}]),
        "tool_call_id": st.just("a"),
    },
)


@settings(max_examples=80, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    messages=st.lists(MESSAGES, max_size=4),
    more=st.dictionaries(
        st.sampled_from(["response_format", "tools", "n", "user", "stop"]), JSON, max_size=1
    ),
)
def test_any_body_gets_a_reply_or_a_clear_error(server, messages, more):
    reply = server.http.post("/v1/chat/completions", json={"messages": messages} | more)
    assert reply.status_code in (200, 400, 415), reply.text
