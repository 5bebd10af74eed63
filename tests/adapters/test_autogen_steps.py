"""Only a model call is treated as one, each counts, and a helper's costs the chat nothing."""

import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.adapters.setups import Chat
from tests.harness import Call, Fail, Model, Reply, Rules, error_code, render, usage_of
from tests.harness.files import as_prompt, png, received, upload
from tests.harness.scripted import scripted_model

pytestmark = pytest.mark.xdist_group("adapter-autogen-steps")
LIMIT, LONG = 6, "word " * 800
GUARDED = ["subclassed", "around", "screening"]


@pytest.fixture(scope="module")
def server(serve_module):
    with scripted_model(Model(), "anthropic") as other:
        project = render("autogen", "sqlite").with_agent("steps")
        yield serve_module(
            project, AGENT_MAX_MODEL_CALLS=LIMIT, OTHER_URL=other["ANTHROPIC_BASE_URL"]
        )


@pytest.fixture
def start(server, model):
    return partial(Chat, server, model, guard=model.script())


@pytest.fixture
def tickets():
    """The owner's own API: its address, and the bodies that it got."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"id": 7}')

    with HTTPServer(("127.0.0.1", 0), Handler) as api:
        threading.Thread(target=api.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{api.server_port}/tickets/7/responses", bodies
        api.shutdown()


def with_image(chat, *steps):
    """The reply, and whether the image was in the last request."""
    data = png()
    file = upload("a.png", data)
    text = chat.model.script()
    prompt = chat.model.script(*steps, prompt=as_prompt(text, file))
    reply = chat.server.ask(text, chat.session, files=[file], context=chat.context)
    assert prompt in chat.model.questions[-1].texts("user")
    return reply, received(chat.model.questions[-1]) == [("image/png", data)]


def test_a_tools_own_request_is_left_alone_after_its_helper_failed(start, model, tickets):
    chat, (url, bodies) = start("tools"), tickets
    task = model.script(Fail(401))
    chat.ask(Call("refund", {"task": task, "url": url}), "Refunded.")
    assert chat.answer()["result"] == "Refunded."
    assert model.asked(task)
    assert (bodies, chat.question.texts("tool")) == ([b'{"input":"Refund sent"}'], ['{"id": 7}'])


@pytest.mark.parametrize("setup", GUARDED)
def test_behind_a_guard_an_overflow_is_recovered_and_an_image_arrives(start, model, server, setup):
    chat = start(setup)
    for _ in range(3):
        chat.ask(LONG)
    prompt = model.script("It fits.", rules=Rules(window=2000))
    reply = server.ask(prompt, chat.session, context=chat.context)
    assert (reply["result"], chat.prompts[0] in model.prompts_seen(prompt)) == ("It fits.", False)
    reply, has_image = with_image(chat, "A picture.")
    assert (reply["result"], has_image, reply["usage"]) == ("A picture.", True, usage_of(2))


@pytest.mark.parametrize("setup", ["tools", *GUARDED])
def test_the_agents_own_call_says_how_the_reply_ended(start, setup):
    assert start(setup).ask(Reply("Cut sh", finish="length"))["finish_reason"] == "length"


@pytest.mark.parametrize("setup", GUARDED)
def test_a_guard_that_overflows_costs_no_history(start, model, setup):
    chat = start(setup)
    for _ in range(3):
        chat.ask(LONG, guard=model.script(LONG))
    small = model.script("Safe.", rules=Rules(window=2000))
    chat.ask(guard=small)
    assert model.verdicts[id(model.asked(small)[0])] == "overflow"
    chat.ask()
    assert chat.prompts_in() == chat.prompts


@pytest.mark.parametrize("tool", ["ask_small", "expert"])
def test_a_tools_model_that_overflows_costs_no_history(start, model, tool):
    chat = start("tools")
    for _ in range(3):
        chat.ask(Call("expert", {"task": model.script(LONG)}), "Done.")
    task = model.script("Short.", rules=Rules(window=2000))
    texts = [*(text for prompt in chat.prompts for text in (prompt, LONG)), task]
    chat.ask(Call(tool, {"task": task} if tool == "expert" else {"texts": texts}), "Done.")
    assert model.verdicts[id(model.asked(task)[0])] == "overflow"
    chat.ask()
    assert chat.prompts_in() == chat.prompts


def test_a_tool_asks_a_model_of_another_api_in_a_turn_with_an_image(start):
    chat = start("tools")
    reply, has_image = with_image(chat, Call("ask_other_api", {"task": "Hello"}), "Done.")
    assert (chat.model.questions[-1].texts("tool"), has_image) == (["re: Hello"], True)
    assert reply["usage"] == usage_of(3)


@pytest.mark.parametrize("tool", ["ask_small", "ask_stream", "ask_agent"])
def test_every_model_call_counts(start, tool):
    def call():
        return Call(tool, {"texts": ["Hello"]} if tool == "ask_small" else {"task": "Hello"})

    chat = start("tools")
    assert chat.ask(call(), "Done.")["usage"] == usage_of(3)
    response = chat.post([call() for _ in range(LIMIT - 1)], "Done.")
    assert error_code(response) == (502, "model_call_limit")


@pytest.mark.parametrize("how", ["client", "new", "lasting", "team"])
def test_a_plain_function_runs_a_helper_on_the_shared_client(start, model, how):
    chat = start("tools")
    for number in range(3):
        task = model.script(f"Answer {number}.")
        reply = chat.ask(Call("blocking", {"how": how, "task": task}), "Done.")
        assert (chat.results, reply["usage"]) == ([f"Answer {number}."], usage_of(3))
