"""A framework that renames a private name stops start-up, with its version."""

import re
import subprocess

from tests.harness import render
from tests.harness.projects import project_environment

STRANDS = """
from strands import Agent
from app.server.adapters.contract import Setup
from app.server.project import adapter as Adapter

def renamed(agent, *arguments, start=Agent.__init__, **options):
    start(agent, *arguments, **options)
    del agent._checkpointing

Agent.__init__ = renamed
Adapter(None, Setup())
"""


def run_in(framework, script):
    project = render(framework, "sqlite")
    command, variables = [project.python, "-c", script], project_environment()
    return subprocess.run(command, cwd=project.path, env=variables, capture_output=True, text=True)


def test_strands():
    done = run_in("strands", STRANDS)
    assert re.search(r"StartupError: strands-agents 1[\d.]+ has no Agent._checkpoint", done.stderr)
