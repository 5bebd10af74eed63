"""Each model call and tool call of an ADK turn is a step, whoever makes it."""

import json
import shutil
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.adapters.setups import MODEL_CALLS, Chat
from tests.adapters.test_adk import transfer
from tests.harness import Call, Fail, error_code, new_id, render, say, usage_of
from tests.harness.faults import Rules
from tests.harness.files import as_prompt, png, received, upload
from tests.harness.scripted import scripted_model

pytestmark = pytest.mark.xdist_group("adapter-adk-steps")
NUMBER = "4417-2290"
HELPERS = ["with_runner", "blocking_runner", "bare", "blocking_bare"]


@pytest.fixture(scope="module")
def server(serve_module):
    project = render("adk").with_agent("steps")
    shutil.copy(Path(__file__).with_name("setups_main.py"), project.path / "app/main.py")
    return serve_module(project, AGENT_MAX_MODEL_CALLS=MODEL_CALLS)


@pytest.fixture
def start(server, model):
    return partial(Chat, server, model)


@pytest.fixture
def tickets():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            mock.bodies.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"id": 7}')

    with HTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.bodies = []
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        yield mock
        mock.shutdown()


def fill(chat):
    for _ in range(4):
        chat.prompts.append(chat.model.script("word " * 400, prompt=f"prompt-{new_id()}" * 20))
        chat.server.ask(chat.prompts[-1], chat.session, context=chat.context)


def with_image(chat, *steps):
    """The reply, if the agent's model got the image."""
    prompt, file = new_id(), upload("a.png", image := png())
    chat.model.script(*steps, prompt=as_prompt(prompt, file))
    reply = chat.server.ask(prompt, context=chat.context, files=[file])
    assert received(chat.model.questions[-1]) == [("image/png", image)]
    return reply


def test_a_tools_own_request_is_untouched_after_its_helper_fails(start, model, tickets):
    chat, task = start("desk"), model.script(Fail(401))
    url = f"http://127.0.0.1:{tickets.server_port}/tickets/7/responses"
    chat.ask(Call("refund", {"task": task, "url": url}), "Done.")
    assert (chat.answer()["result"], chat.results) == ("Done.", ['{"id": 7}'])
    assert model.asked(task)
    assert tickets.bodies == [{"input": "Refund sent"}]


@pytest.mark.parametrize(("setup", "calls"), [("desk", 2), ("fallback", 2), ("guarded", 3)])
def test_after_a_guard_the_agents_call_is_still_the_conversations(start, model, setup, calls):
    chat = start(setup, guard="Is it safe?")
    fill(chat)
    prompt = model.script("It fits.", rules=Rules(window=2500))
    reply = chat.server.ask(prompt, chat.session, context=chat.context)
    assert (reply["result"], bool(reply["warnings"])) == ("It fits.", True)
    assert with_image(chat, "Seen.")["usage"] == usage_of(calls)


def test_a_helpers_overflow_costs_the_conversation_nothing(start, model):
    chat, task = start("desk"), model.script("Short.", rules=Rules(window=300))
    fill(chat)
    assert not chat.ask(Call("summarise", {"task": task}), "Done.").get("warnings")
    assert model.verdicts[id(model.asked(task)[0])] == "overflow"
    chat.ask()
    assert chat.prompts_in() == chat.prompts


def test_a_helper_may_use_another_api_in_a_turn_with_an_image(start, model):
    task = model.script("Other.")
    with scripted_model(model, "gemini") as variables:
        call = Call("other_api", {"task": task, "url": variables["GOOGLE_GEMINI_BASE_URL"]})
        reply = with_image(start("desk"), call, "Seen.")
    assert (reply["tool_calls"][0]["result"], reply["usage"]) == ("Other.", usage_of(3))
    assert "contents" in model.asked(task)[0].body


@pytest.mark.parametrize("tool", HELPERS)
def test_a_helper_works_on_each_turn_and_counts(start, model, tool):
    chat = start("desk")
    for _ in range(3):
        reply = chat.ask(Call(tool, {"task": model.script("Advice.")}), "Done.")
        assert (chat.results, reply["usage"]) == (["Advice."], usage_of(3))
    calls = [Call(tool, {"task": (task := new_id())})]
    calls += [Call(tool, {"task": task}) for _ in range(MODEL_CALLS)]
    assert error_code(chat.post(calls)) == (502, "model_call_limit")
    assert len(model.asked(task)) < MODEL_CALLS


def test_steps_end_in_order_and_only_the_agents_are_the_conversations(start, model):
    chat, task = start("desk"), model.script(Call("inner"), Call("inner", {"fails": True}))
    once = Call("once", {"request": model.script("Once.")})
    chat.ask(Call("with_runner", {"task": task}), once, Call("steps_so_far"), "Done.")
    assert chat.results[0] == '{"error": "Error: the tool failed with KeyError."}'
    assert chat.results[-1].split(", ") == [
        "model desk",
        *["model adviser helper", "tool inner"] * 2,
        "tool with_runner",
        "model desk",
        "model once helper",
        "tool once",
        "model desk",
    ]


def test_a_feature_answers_a_tool_call_in_any_runner(start, model):
    chat, task = start("desk"), model.script(Call("inner"), "Advice.")
    chat.ask(Call("with_runner", {"task": task}), answer="inner")
    assert "answered" in model.saw(task)[-1][1]
    chat.ask(Call("bare", {"task": (unasked := new_id())}), answer="bare")
    assert (chat.results, model.asked(unasked)) == (["answered"], [])


@pytest.mark.parametrize(
    ("setup", "result"),
    [
        ("by_key", "It is [hidden]."),
        ("by_events", "Withheld."),
        ("in_place", "It is [hidden]."),
        ("by_flag", "Withheld."),
        ("of_group", "It is [hidden]."),
        ("in_workflow", "It is [hidden]."),
        ("blind", "Withheld."),
        ("blank", ""),
        ("by_plugin", "Withheld."),
        ("own_class", "Withheld."),
        ("as_node", "Withheld."),
    ],
)
def test_a_last_callbacks_content_replaces_the_answer(server, model, setup, result):
    session, prompt = new_id(), model.script(say(f"{NUMBER}?", Call("inner")), f"It is {NUMBER}.")
    frames = server.stream(prompt, session, context={"setup": setup})
    assert NUMBER not in json.dumps([frames, server.session(session).json()])
    assert frames[-1]["result"].endswith(result)


def test_it_replaces_what_was_said_before_a_pause_too(start):
    chat = start("of_group")
    paused = chat.ask(say(f"{NUMBER}?", Call("bare", {"task": "Hi"})), f"It is {NUMBER}.")
    assert NUMBER not in json.dumps(paused)
    assert chat.answer()["result"] == "It is [hidden]."


def test_it_replaces_only_its_own_round_of_a_loop(start):
    assert (
        start("in_loop").ask(f"A {NUMBER}.", f"B {NUMBER}.")["result"] == "A [hidden].B [hidden]."
    )


def test_it_replaces_what_an_agent_said_in_its_place(start):
    steps = transfer("writer"), transfer("other"), NUMBER
    assert NUMBER not in json.dumps(start("handing_over").ask(*steps))


def test_it_replaces_a_helpers_result(start, model):
    chat = start("of_helper")
    reply = chat.ask(Call("writer", {"request": model.script(NUMBER)}), "Done.")
    assert (NUMBER in json.dumps(reply), "Withheld." in chat.results[0]) == (False, True)


@pytest.mark.parametrize("setup", ["beside", "fan_out", "after"])
def test_it_leaves_what_other_agents_said(start, setup):
    result = start(setup).ask("Hi.", "Hi.")["result"]
    assert sorted(result.split()) == ["Hi.", "Withheld."]


def test_a_footer_repeats_the_answer_and_a_callback_with_no_content_leaves_it(start):
    chat = start("footer")
    assert [chat.ask("Hi.")["result"] for _ in "ab"] == ["Hi. (1)", "Hi. (2)"]
    assert start("by_events").ask("Hi.")["result"] == "Hi."


def test_text_before_a_question_waits_for_a_later_step(start):
    chat = start("asking")
    assert chat.ask("Hi.")["result"] == ""
    assert chat.answer()["result"].startswith("Hi.")


def test_sync_tools_of_one_reply_lose_no_write(start):
    chat = start("counting")
    chat.ask([Call("count") for _ in "abc"], Call("count"), "Done.")
    assert chat.results == ["1", "2", "3", "4"]
