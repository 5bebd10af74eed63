"""Each model call of a Strands turn has a ticket, and no other request is taken for one."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.conformance.steps import answers
from tests.harness import Call, Fail, error_code, new_id, render, usage_of
from tests.harness.faults import Rules
from tests.harness.files import as_prompt, png, received, upload

pytestmark = pytest.mark.xdist_group("strands-steps")
MODEL_CALLS = 6


@pytest.fixture(scope="module")
def server(serve_module):
    project = render("strands", "sqlite").with_agent("stepping")
    return serve_module(project, AGENT_MAX_MODEL_CALLS=MODEL_CALLS)


class Desk(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.posts.append((self.path, json.loads(body)))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"id": 7}')


def consult(text, way, tool="consult"):
    return Call(tool, {"text": text, "way": way})


def long_chat(server, model):
    session, prompts = new_id(), [f"{new_id()} {'word ' * 400}" for _ in range(4)]
    for prompt in prompts:
        server.ask(prompt, session)
    return session, prompts


def with_image(server, model, *steps, **fields):
    """The reply, and whether each of the agent's calls had the image."""
    image = upload("photo.png", data := png(), "image/png")
    prompt = model.script(*steps, prompt=as_prompt(text := new_id(), image))
    before = len(model.questions)
    reply = server.ask(text, new_id(), files=[image], **fields)
    own = [each for each in model.questions[before:] if text in json.dumps(each.body)]
    assert own, prompt
    return reply, all(received(each) == [("image/png", data)] for each in own)


def test_a_tools_own_request_is_left_alone_after_its_helper_failed(server, model):
    with HTTPServer(("127.0.0.1", 0), Desk) as desk:
        desk.posts, url = [], f"http://127.0.0.1:{desk.server_port}/tickets/7/responses"
        threading.Thread(target=desk.serve_forever, args=(0.01,), daemon=True).start()
        call = Call("refund", {"text": model.script(Fail(401, "Bad key")), "url": url})
        paused = server.ask(model.script(call, "Done."), session := new_id())
        done = server.ask(None, session, approvals=answers(paused))
        desk.shutdown()
    assert desk.posts == [("/tickets/7/responses", {"input": "Refund sent"})]
    assert done["tool_calls"][0]["result"] == '{"id": 7}'


@pytest.mark.parametrize("way", ["agent", "bare"])
def test_the_agents_call_is_known_behind_a_guards(server, model, way):
    session, prompts = long_chat(server, model)
    last = model.script("It fits.", rules=Rules(window=1500))
    assert server.ask(last, session, context={"guard": way})["result"] == "It fits."
    assert prompts[0] not in model.prompts_seen(last)
    assert with_image(server, model, context={"guard": way})[1]


@pytest.mark.parametrize("way", ["agent", "bare"])
def test_a_smaller_models_overflow_costs_no_history(server, model, way):
    session, prompts = long_chat(server, model)
    task = model.script(rules=Rules(window=1))
    server.ask(asking := model.script(consult(task, way), "It could not."), session)
    assert model.verdicts[id(model.asked(task)[0])] == "overflow"
    server.ask(last := model.script(), session)
    assert model.prompts_seen(last) == [*prompts, asking, last]


@pytest.mark.parametrize(("way", "answer"), [("other", "Elsewhere."), ("responses", "re: Hello")])
def test_a_model_of_another_api_in_a_turn_with_an_image(server, model, way, answer):
    reply, had_image = with_image(server, model, consult("Hello", way), "Done.")
    assert (reply["tool_calls"][0]["result"].strip(), had_image) == (answer, True)
    assert reply["usage"]["output_tokens"] == (110 if way == "other" else 15)


@pytest.mark.parametrize("way", ["agent", "bare", "subclass", "structured"])
def test_every_call_counts(server, model, way):
    tasks = [model.script('{"good": true}') for _ in range(MODEL_CALLS + 1)]
    reply = server.ask(model.script(consult(tasks.pop(), way), "Done."), new_id())
    assert reply["usage"] == usage_of(3)
    response = server.post(model.script([consult(task, way) for task in tasks]), new_id())
    assert error_code(response) == (502, "model_call_limit")
    assert not all(map(model.asked, tasks))


@pytest.mark.parametrize("way", ["call", "run", "bare"])
def test_a_plain_function_runs_a_helper_on_the_shared_model(server, model, way):
    session = new_id()
    for _ in range(3):
        reply = server.ask(model.script(consult(model.script("Aye"), way, "blocking")), session)
        assert "Aye" in reply["tool_calls"][0]["result"]
        assert reply["usage"] == usage_of(3)
