"""OpenAI Agents: which agents have their replies held, and what a held reply shows."""

import json
import subprocess

import pytest
from starlette.responses import StreamingResponse

from app.demo.conversation import RawReply
from tests.conformance.steps import answers
from tests.harness import Call, Gate, new_id, render, say
from tests.harness.projects import AGENTS, project_environment
from tests.harness.scripted import scripted_model
from tests.harness.texts import mentions

pytestmark = pytest.mark.xdist_group("openai-agents-adapter")
NUMBER = "4417-2290-8831"


@pytest.fixture(scope="module")
def project():
    return render("openai-agents", "sqlite").with_agent("filtering")


@pytest.fixture(scope="module")
def server(serve_module, project):
    return serve_module(project)


def test_only_agents_that_cannot_change_their_reply_are_live(project):
    done = subprocess.run(
        [project.python, "-c", (AGENTS / "openai-agents" / "filter_kinds.py").read_text()],
        cwd=project.path,
        env=project_environment(OPENAI_API_KEY="unused", OPENAI_BASE_URL="http://127.0.0.1:1"),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    filters = json.loads(done.stdout)
    live = [name for name, found in filters.items() if not found]
    assert live == ["gate", "team", "helper", "blocking input", "first start", "stop"]
    assert filters["deep"] == ["the output guardrail check of agent C"]


def test_a_stream_has_only_what_the_filters_left(server, model):
    prompt = model.script(say(f"For {NUMBER}:", Call("lookup")), f"It is {NUMBER}.")
    frames = server.stream(prompt, session := new_id())
    assert frames[-1]["result"] == "It is [hidden]."
    assert frames[-1]["tool_calls"][0]["result"] == "Account [hidden]"
    assert not mentions(json.dumps(frames) + server.session(session).text, "4417")
    assert server.log.count("the output guardrail nothing_forbidden of agent Assistant") == 1


@pytest.mark.parametrize("answer", ["Cleared.", "A forbidden word."])
def test_results_before_a_pause_wait_for_the_output_guardrail(server, model, answer):
    prompt = model.script(Call("lookup"), say(f"Clearing {NUMBER}", Call("clear_notes")), answer)
    first = server.stream(prompt, session := new_id())
    assert "Account" not in json.dumps(first)
    second = server.stream(None, session, approvals=answers(first[-1]))
    seen = json.dumps([first, second]) + server.session(session).text
    assert not mentions(seen, "4417")
    assert "forbidden" not in seen
    assert ("Account [hidden]" in seen) == (answer == "Cleared.")
    assert ("guardrail_tripped" in seen) == (answer != "Cleared.")


def test_the_starter_speaks_while_the_model_writes(serve):
    gate = Gate()

    def chunk(text, finish=None):
        choice = {"index": 0, "delta": {"content": text}, "finish_reason": finish}
        head = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "any"}
        return f"data: {json.dumps(head | {'choices': [choice]})}\n\n"

    async def pieces():
        yield chunk("The first of many words. ")
        await gate.hold()
        yield chunk("The rest.", "stop") + "data: [DONE]\n\n"

    async def write(question):
        raise RawReply(lambda _: StreamingResponse(pieces(), media_type="text/event-stream"))

    with scripted_model(write, "openai") as variables:
        server = serve(render("openai-agents", "sqlite"), **variables)
        body = {"prompt": "Hello", "stream": True}
        with server.http.stream("POST", "/invocations", json=body) as response:
            lines = response.iter_lines()
            try:
                assert any("The first" in line for line in lines)
            finally:
                gate.open()
            assert any("The rest." in line for line in lines)
