"""Each LangChain model call is a step, and only the conversation's can cost it history."""

from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from tests.conformance.steps import answers
from tests.harness import Call, Fail, Reply, Rules, error_code, files, new_id, render, usage_of

pytestmark = pytest.mark.xdist_group("langgraph-steps")
LIMIT, SMALL = 6, Rules(window=1500)
SENT = b'{"input":"Refund sent"}'


@pytest.fixture(scope="module")
def project():
    return render("langgraph", "sqlite").with_agent("steps")


@pytest.fixture(scope="module")
def server(serve_module, project):
    return serve_module(project, AGENT_MAX_MODEL_CALLS=LIMIT)


@pytest.fixture(scope="module")
def hand_built(serve_module, project):
    return serve_module(project, HAND_BUILT=1)


@pytest.fixture
def tickets():
    """The address of the owner's own API, and the bodies that it has received."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"id": 7}')

    with HTTPServer(("127.0.0.1", 0), Handler) as mock:
        Thread(target=mock.serve_forever).start()
        yield f"http://127.0.0.1:{mock.server_port}/tickets/7/responses", bodies
        mock.shutdown()


def long_chat(server):
    """A session that is too long for a small model, and its prompts."""
    session, prompts = new_id(), [f"{new_id()} {'word ' * 600}".strip() for _ in range(3)]
    for prompt in prompts:
        server.ask(prompt, session)
    return session, prompts


def remembers(server, model, session, prompts):
    server.ask(later := model.script(), session)
    return model.prompts_seen(later)[: len(prompts)] == prompts


def test_a_tools_own_request_is_untouched_after_its_helper_fails(server, model, tickets):
    (url, bodies), session = tickets, new_id()
    call = Call("refund", {"task": model.script(Fail(401)), "url": url})
    paused = server.ask(model.script(call, "Done."), session)
    assert server.ask(None, session, approvals=answers(paused))["result"] == "Done."
    assert bodies == [SENT]


def test_a_callbacks_own_request_is_untouched(server, model, tickets):
    url, bodies = tickets
    server.ask(model.script(Call("watched", {"task": model.script(Fail(401)), "url": url}), "."))
    assert bodies == [SENT, SENT]


@pytest.mark.parametrize("way", ["hook", "wrap", "chat", "hooked-subgraph"])
def test_the_conversations_call_is_known_beside_a_guard(server, hand_built, model, way):
    server = server if way in ("hook", "wrap") else hand_built
    (session, prompts), image = long_chat(server), files.png()
    upload = files.upload("a.png", image)
    text = f"{way} {new_id()} routed"
    prompt = files.as_prompt(text, upload)
    model.script(Reply("Cut", finish="length"), prompt=prompt, rules=SMALL)
    model.script("Fine.", prompt=f"check {text.split()[1]}")
    reply = server.ask(text, session, files=[upload])
    assert (reply["result"], reply["finish_reason"]) == ("Cut", "length")
    assert files.received(model.questions[-1]) == [("image/png", image)]
    assert "left out" in str(reply["warnings"])
    assert prompts[0] not in str(model.questions[-1].body)


@pytest.mark.parametrize("way", ["tool", "hook", "wrap", "thread", "chat"])
def test_a_helper_that_overflows_costs_no_history(server, hand_built, model, way):
    server = hand_built if way == "chat" else server
    (session, prompts), name = long_chat(server), new_id()
    task = model.script("Short.", prompt=f"check {name}", rules=SMALL)
    steps = [Call("summarise", {"task": task})] if way == "tool" else []
    prompt = model.script(*steps, "Done.", prompt=f"{way} {name} routed")
    reply = server.ask(prompt, session)
    assert (reply["result"], reply.get("warnings")) == ("Done.", None)
    assert "overflow" in [model.verdicts.get(id(each)) for each in model.asked(task)]
    assert remembers(server, model, session, prompts)


def test_a_model_of_another_api_is_served_and_counted_beside_an_image(server, model):
    upload, text = files.upload("a.png", files.png()), new_id()
    model.script(Call("elsewhere"), "Done.", prompt=files.as_prompt(text, upload))
    reply = server.ask(text, files=[upload])
    assert (reply["tool_calls"][0]["result"], reply["usage"]) == ("Other.", usage_of(3))


@pytest.mark.parametrize("way", ["invoke", "stream", "astream", "agent", "loop"])
def test_a_blocking_tools_helper_works_on_each_turn_and_counts(server, model, way):
    session = new_id()
    for _ in range(2):
        reply = server.ask(model.script(Call("helper", {"way": way}), "Done."), session)
        assert (reply["tool_calls"][0]["result"], reply["usage"]) == ("re: help", usage_of(3))
    before = len(model.asked("help"))
    endless = model.script(Call("helper", {"way": way, "times": LIMIT * 2}), "Done.")
    assert error_code(server.post(endless, session)) == (502, "model_call_limit")
    assert len(model.asked("help")) - before == LIMIT - 1
