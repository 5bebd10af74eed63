"""OpenAI Agents: each model call and tool call is a step, and only the conversation's is its own."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.adapters.inspection import replace_state, snapshot
from tests.conformance.steps import answers, history
from tests.faithful.test_openai_agents import item
from tests.faithful.test_openai_agents_defaults import patch, shell, sql
from tests.harness import Call, Fail, Gate, error_code, new_id, render
from tests.harness.faults import Rules
from tests.harness.files import as_prompt, png, received, upload

pytestmark = pytest.mark.xdist_group("openai-agents-steps")
MODEL_CALLS = 6


@pytest.fixture(scope="module")
def server(serve_module):
    project = render("openai-agents", "sqlite").with_agent("steps")
    return serve_module(project, AGENT_OPENAI_API="responses", AGENT_MAX_MODEL_CALLS=MODEL_CALLS)


@pytest.fixture
def log(tmp_path):
    class Log:
        context = {"log": str(tmp_path / "log")}

        def of(self, kind):
            entries = map(json.loads, (tmp_path / "log").read_text().splitlines())
            return [rest for first, *rest in entries if first == kind]

    (tmp_path / "log").touch()
    return Log()


@pytest.fixture
def tickets():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            api.bodies.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(b'{"id": 7}')

    with HTTPServer(("127.0.0.1", 0), Handler) as api:
        api.bodies = []
        threading.Thread(target=api.serve_forever, args=[0.01], daemon=True).start()
        yield api
        api.shutdown()


class Raw(Gate):
    """A step that `item` made."""

    def __init__(self, step):
        self.step = step

    async def hold(self):
        self.step(None)


def ask(prompt, way="runner", tool="ask"):
    return Call(tool, {"prompt": prompt, "way": way})


def long_chat(server, model):
    session, prompts = new_id(), [f"{new_id()} {'word ' * 800}" for _ in range(3)]
    for prompt in prompts:
        server.ask(prompt, session)
    return session, prompts


def test_a_tools_own_request_is_sent_once_and_unchanged(server, model, tickets):
    url = f"http://127.0.0.1:{tickets.server_port}/tickets/7/responses"
    call, session = Call("refund", {"prompt": model.script(Fail(401)), "url": url}), new_id()
    paused = server.ask(model.script(call), session)
    done = server.ask(None, session, approvals=answers(paused))
    assert tickets.bodies == [{"input": "Refund sent"}]
    assert done["tool_calls"][0]["result"] == '{"id": 7}'


@pytest.mark.parametrize("asker", ["guard", "route"])
def test_a_question_before_the_agents_own_hides_nothing(server, model, asker):
    session, earlier = long_chat(server, model)
    first, picture = model.script(), upload("a.png", data := png(), "image/png")
    prompt = model.script("Seen.", prompt=as_prompt(asker, picture), rules=Rules(window=2500))
    reply = server.ask(asker, session, files=[picture], context={asker: first})
    *refused, answered = [q for q in model.questions if prompt in "".join(q.texts("user"))]
    assert {model.verdicts[id(question)] for question in refused} == {"overflow"}
    assert (reply["result"], earlier[0] in answered.texts("user")) == ("Seen.", False)
    assert (received(answered), received(model.asked(first)[0])) == ([("image/png", data)], [])


def test_a_helpers_overflow_costs_no_history(server, model):
    session, earlier = long_chat(server, model)
    inner = model.script(prompt=f"{new_id()} {'more ' * 400}", rules=Rules(window=100))
    server.ask(prompt := model.script(ask(inner)), session)
    assert model.verdicts[id(model.asked(inner)[0])] == "overflow"
    assert history(server, model, session) == [*earlier, prompt]


def test_a_helper_of_another_api_in_a_turn_with_an_image(server, model):
    inner, picture = model.script(), upload("a.png", png(), "image/png")
    model.script(ask(inner, "other API"), "Seen.", prompt=as_prompt("Look", picture))
    assert server.ask("Look", files=[picture])["result"] == "Seen."
    assert "messages" in model.asked(inner)[0].body


@pytest.mark.parametrize("way", ["runner", "bare", "bare stream"])
def test_every_model_call_counts(server, model, log, way):
    call = ask(model.script(), way)
    assert server.ask(model.script(call), context=log.context)["usage"]["input_tokens"] == 30
    inner = f"{call.id}/model/{'helper' if way == 'runner' else 'model'}/1"
    assert log.of("model") == [["/model/main/1", False], [inner, True], ["/model/main/2", False]]
    calls = [ask(prompt := model.script(), way), *(ask(prompt, way) for _ in range(MODEL_CALLS))]
    assert error_code(server.post(model.script(calls))) == (502, "model_call_limit")
    assert len(model.asked(prompt)) < MODEL_CALLS


def test_a_compaction_counts_towards_the_limit(server, model):
    calls = [ask("Long", "compaction") for _ in range(MODEL_CALLS - 1)]
    assert error_code(server.post(model.script(calls))) == (502, "model_call_limit")


@pytest.mark.parametrize("way", ["run_sync", "asyncio.run"])
def test_a_plain_function_runs_a_helper(server, model, way):
    session = new_id()
    for _ in range(3):
        reply = server.ask(model.script(ask(model.script("Inner."), way, "ask_blocking")), session)
        assert (reply["tool_calls"][0]["result"], reply["usage"]["input_tokens"]) == ("Inner.", 30)


def test_a_late_helpers_tool_is_answered_and_ends_when_it_raises(server, model, log):
    inner = model.script(*(Call("work", {"text": text}) for text in ("canned", "fail")))
    server.ask(model.script(ask(inner)), context=log.context)
    assert (log.of("ran"), model.asked(inner)[-1].texts("tool")) == ([["fail"]], ["Canned."])
    assert log.of("step")[:2] == [
        ["work", "Canned."],
        ["work", "Error: the call was started, and ended with OSError."],
    ]


@pytest.mark.parametrize("call", [shell, sql, lambda text: patch(text, "b")])
def test_a_built_in_call_is_a_step(server, model, log, call):
    server.ask(prompt := model.script(Raw(call("canned"))), context=log.context)
    assert log.of("ran") == []
    assert "Canned." in json.dumps(model.asked(prompt)[-1].body["input"][-1])
    server.ask(model.script(Raw(call("a"))), context=log.context)
    assert [result[:5] for _, result in log.of("step")] == ["Canne", "Done."]


def test_a_built_in_call_runs_only_as_it_was_approved(server, model, log):
    context, waiting = log.context | {"gated": True}, []
    operation = {"type": "delete_file", "path": "shown"}
    one = item(
        type="apply_patch_call", id="i", call_id="c", operation=operation, status="completed"
    )
    for call in shell("shown"), sql("shown"), patch("shown", "b"), one:
        paused = server.ask(prompt := model.script(Raw(call)), session := new_id(), context=context)
        changed = json.loads(snapshot(server, session).replace("shown", "other"))["native"]
        changed["paused"]["context"]["tool_invocations"] = {}  # or the SDK would notice first
        replace_state(server, session, changed)
        waiting.append((prompt, session, paused))
    server.restart()
    for prompt, session, paused in waiting:
        server.ask(None, session, approvals=answers(paused), context=context)
        assert "not the arguments that" in json.dumps(model.asked(prompt)[-1].body["input"][-1])
    assert log.of("ran") == []
