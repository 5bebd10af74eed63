"""Turns are not traced, and the application's own runs still are."""

import subprocess

from tests.harness import render
from tests.harness.projects import AGENTS, project_environment

SCRIPT = """
from agents import Agent, custom_span, set_trace_processors, trace
from handing import WAYS
from app.server import project
from app.server.adapters.contract import Setup
from app.server.core.context import CURRENT, TurnContext

set_trace_processors([])  # in the uploader's place
project.adapter(Agent("any", model="none"), Setup())
ways = [WAYS[name] for name in ("pool", "thread", "queue")]
print(*(way(lambda: trace("the application's")).export() is not None for way in ways))
with trace("the application's") as own:
    CURRENT.set(TurnContext("ana", "one", {}, {}, {}, None))
    made = own, trace("a tool's"), custom_span("of a turn that the application traces")
print(*(each.export() is not None for each in made))
print(*(way(lambda: trace("a tool's")).export() is not None for way in WAYS.values()))
"""


def test_only_turns_are_kept_out_of_traces():
    project = render("openai-agents", "sqlite")
    variables = project_environment(
        OPENAI_AGENTS_DISABLE_TRACING=None,
        OPENAI_BASE_URL="http://127.0.0.1:1",
        OPENAI_API_KEY="unused",
        PYTHONPATH=AGENTS,
    )
    command = [project.python, "-c", SCRIPT]
    done = subprocess.run(command, cwd=project.path, env=variables, capture_output=True, text=True)
    assert done.stdout.split() == ["True"] * 4 + ["False"] * 6, done.stderr
