"""Which LangGraph agents hold their replies, and the usual filters on a server of their own."""

import json
import subprocess

import pytest

from tests.conformance.steps import answers
from tests.harness import Call, new_id, render, say
from tests.harness.projects import project_environment

pytestmark = pytest.mark.xdist_group("langgraph-adapter")
NUMBER = "4417-2290-8831"


def test_only_what_is_known_to_be_harmless_streams_live():
    project = render("langgraph", "sqlite").with_agent("judged")
    done = subprocess.run(
        [project.python, "-m", "app.agent"],
        cwd=project.path,
        env=project_environment(OPENAI_API_KEY="unused", OPENAI_BASE_URL="http://127.0.0.1:1"),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    live, held = json.loads(done.stdout)
    assert {name: filters for name, filters in live.items() if filters} == {}
    assert {word: filters for word, filters in held.items() if word not in str(filters)} == {}


def test_the_usual_filters_hold_the_reply(serve, model):
    server, session = serve(render("langgraph", "sqlite").with_agent("filtering")), new_id()
    prompt = model.script(say(f"{NUMBER}.", Call("lookup"), Call("clear_notes")), f" {NUMBER}!")
    paused = server.stream(prompt, session)
    done = server.stream(None, session, approvals=answers(paused[-1]))
    assert done[-1]["result"] == "[hidden]. [hidden]!"
    assert "Account [hidden]" in [call["result"] for call in done[-1]["tool_calls"]]
    refused = server.stream(model.script(say("Early.", Call("lookup")), "forbidden"), session)
    assert "guardrail_tripped" in str(refused[-1])
    everything = json.dumps([paused, done, refused, server.session(session).json()])
    assert [word for word in (NUMBER, "Early", "forbidden") if word in everything] == []
    assert server.log.count("the middleware hide_in_text.after_model") == 1
