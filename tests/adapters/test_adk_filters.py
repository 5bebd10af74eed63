"""Which ADK agents have their replies held, and that nothing of a held one goes out early."""

import json
import subprocess

import pytest

from tests.conformance.steps import answers
from tests.harness import Call, Gate, new_id, render, say
from tests.harness.projects import project_environment

pytestmark = pytest.mark.xdist_group("adapter-adk-filters")
NUMBER = "4417-2290-8831"


@pytest.fixture(scope="module")
def server(serve_module):
    return serve_module(render("adk").with_agent("filtering"))


def test_only_what_is_known_to_be_plain_is_live():
    project = render("adk").with_agent("judged")
    command, variables = [project.python, "-m", "app.agent"], project_environment()
    done = subprocess.run(command, cwd=project.path, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    live, held = json.loads(done.stdout)
    assert live == {name: [] for name in live}
    assert held == {name: [name] for name in held}


def test_the_number_is_in_no_text_or_result_before_a_pause_or_after(server, model):
    session, before = new_id(), say(f"It is {NUMBER}.", Call("clear_notes"))
    first = server.stream(model.script(Call("lookup"), before, f"Still {NUMBER}."), session)
    assert first[-1]["result"] == "It is [hidden]."
    assert first[-1]["tool_calls"][0]["result"] == "Account [hidden]"
    second = server.stream(None, session, approvals=answers(first[-1]))
    assert second[-1]["result"] == "Still [hidden]."
    assert "4417-" not in json.dumps([first, second, server.session(session).json()])
    assert server.log.count("the after_model_callback of assistant") == 1


def test_a_guardrail_that_trips_lets_nothing_out(server, model):
    frames = server.stream(model.script(say("Looking.", Call("lookup")), "A forbidden word."))
    assert "guardrail_tripped" in json.dumps(frames), frames
    assert not [word for word in ("Looking", "forbidden", "4417-") if word in json.dumps(frames)]


def test_the_starter_sends_its_text_before_the_turn_ends(serve, model):
    gate, pieces = Gate(), []
    prompt = model.script(say("Let me look at that.", Call("list_notes")), gate)
    body = {"prompt": prompt, "stream": True}
    with serve(render("adk")).http.stream("POST", "/invocations", json=body) as response:
        for line in response.iter_lines():
            if line.startswith('data: "') and "".join(pieces) != "Let me look at that.":
                pieces.append(json.loads(line[6:]))
            if "".join(pieces) == "Let me look at that.":
                gate.open()
    assert len(pieces) > 1
