"""MAF: every model call has a ticket, and only the conversation's own can change its history."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.conformance.steps import answers, history, use
from tests.harness import Call, Fail, Rules, error_code, new_id, render, usage_of
from tests.harness.files import as_prompt, png, received, upload

pytestmark = pytest.mark.xdist_group("maf-steps")
MODEL_CALLS, WINDOW = 4, 3000
WAYS = ["agent", "stream", "client", "raw"]


def start(serve, **variables):
    project = render("maf", "sqlite").with_agent("helpers")
    return serve(project, AGENT_MAX_MODEL_CALLS=MODEL_CALLS, **variables)


@pytest.fixture(scope="module")
def server(serve_module):
    return start(serve_module)


@pytest.fixture
def tickets():
    """The address of an owner's API, and the bodies that it got."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"id": 7}')

    with HTTPServer(("127.0.0.1", 0), Handler) as mock:
        threading.Thread(target=mock.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{mock.server_port}/tickets/7/responses", bodies
        mock.shutdown()


def consult(model, how, *steps, **script):
    return Call("consult", {"task": model.script(*steps, **script), "how": how})


def test_a_tools_request_after_its_helper_failed_is_sent_once(server, model, tickets):
    (url, bodies), session = tickets, new_id()
    prompt = model.script(Call("refund", {"task": model.script(Fail(401)), "url": url}))
    server.ask(None, session, approvals=answers(server.ask(prompt, session)))
    assert bodies == [b'{"input":"Refund sent"}']
    assert model.saw(prompt)[-1] == ("tool", '{"id": 7}')


def test_a_compaction_strategys_request_is_left_alone(server, model, tickets):
    url, bodies = tickets
    server.ask(model.script(), context={"compaction": url})
    assert bodies == [b'{"input":"Refund sent"}']


def check_overflow_and_image(server, model):
    session, image, context = new_id(), png(), {"guard": model.script()}
    server.ask("long " * WINDOW, session)
    file = upload("a.png", image)
    prompt = model.script(prompt=as_prompt("Look", file), rules=Rules(window=WINDOW))
    reply = server.ask("Look", session, context=context, files=[file])
    asked = model.asked(prompt)
    assert "overflow" in [model.verdicts.get(id(question)) for question in asked]
    assert received(asked[-1]) == [("image/png", image)]
    assert reply["usage"]["output_tokens"] == usage_of(2)["output_tokens"]


def test_a_guard_model_is_not_taken_for_the_agents(server, model):
    check_overflow_and_image(server, model)


def test_a_client_may_hand_its_call_on(serve, model):
    check_overflow_and_image(start(serve, ROUTER=1), model)


@pytest.mark.parametrize("how", ["agent", "same session"])
def test_a_helpers_overflow_costs_no_history(server, model, how):
    session, prompts = new_id(), [model.script() for _ in range(3)]
    prompts.append(model.script(call := consult(model, how, rules=Rules(window=1))))
    for prompt in prompts:
        server.ask(prompt, session)
    assert model.verdicts[id(model.asked(call.arguments["task"])[0])] == "overflow"
    assert history(server, model, session) == prompts


def test_a_helper_may_use_another_api_in_a_turn_with_an_image(server, model):
    call, image = consult(model, "other", "A heron."), png()
    file = upload("a.png", image)
    model.script(call, prompt=as_prompt("Look", file))
    server.ask("Look", files=[file])
    helper, agent = model.questions[-2:]
    assert (agent.texts("tool"), received(agent)) == (["A heron."], [("image/png", image)])
    assert helper.wire != agent.wire


@pytest.mark.parametrize("how", WAYS)
def test_every_helper_counts(server, model, how):
    assert server.ask(model.script(consult(model, how)))["usage"] == usage_of(3)
    asked = len(model.questions)
    response = server.post(model.script([consult(model, how) for _ in range(MODEL_CALLS)]))
    assert error_code(response)[1] == "model_call_limit"
    assert len(model.questions) - asked <= MODEL_CALLS


def test_a_plain_function_runs_a_helper_on_the_shared_client(server, model):
    session = new_id()
    for answer in ("One.", "Two.", "Three."):
        assert use(server, model, session, "consult_blocking", task=model.script(answer)) == answer
