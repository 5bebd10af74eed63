"""A framework that renames a private name stops start-up, with its version."""

import re
import subprocess

from tests.harness import render
from tests.harness.projects import project_environment

AUTOGEN = """
from autogen_agentchat.teams._group_chat._chat_agent_container import ChatAgentContainer
from autogen_core.tools import FunctionTool

from app.agent import build_agent
from app.server.adapters.contract import Setup
from app.server.core.errors import StartupError
from app.server.project import adapter as Adapter

for kind, name in (FunctionTool, "_func"), (ChatAgentContainer, "_message_buffer"):
    construct = kind.__init__

    def renaming(self, *arguments):
        construct(self, *arguments)
        self.renamed = vars(self).pop(name)

    kind.__init__ = renaming
    try:
        Adapter(build_agent, Setup())
    except StartupError as error:
        print(error)
    kind.__init__ = construct
"""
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


def test_autogen():
    done = run_in("autogen", AUTOGEN)
    assert re.findall(r"(\S+) \d+\.\d+\S* has no (\S+),", done.stdout) == [
        ("autogen-core", "FunctionTool._func"),
        ("autogen-agentchat", "ChatAgentContainer._message_buffer"),
    ], done.stderr


def test_strands():
    done = run_in("strands", STRANDS)
    assert re.search(r"StartupError: strands-agents 1[\d.]+ has no Agent._checkpoint", done.stderr)
