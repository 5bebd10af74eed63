"""A SandboxAgent as a tool, with a new workspace for each call."""

from agents import Agent, RunConfig
from agents.sandbox import SandboxAgent, SandboxRunConfig
from agents.sandbox.capabilities import Shell
from agents.sandbox.sandboxes.unix_local import UnixLocalSandboxClient
from agents.sandbox.snapshot import NoopSnapshotSpec

from app.model import get_model
from app.oracle import Ask, Call

IGNORE = [r"Chunk ID: \w+", r"Wall time: [\d.]+", r"sandbox-local-\w+"]


def build_agent():
    coder = SandboxAgent("Coder", model=get_model(), capabilities=[Shell()])
    sandbox = SandboxRunConfig(client=UnixLocalSandboxClient(), snapshot=NoopSnapshotSpec())
    tool = coder.as_tool("code", "Run commands.", run_config=RunConfig(sandbox=sandbox))
    return Agent("Lead", model=get_model(), tools=[tool])


CONVERSATION = [
    Ask(
        "Make a file",
        Call("code", {"input": "Make it"}),
        Call("exec_command", {"cmd": "touch ana.txt; ls", "login": False}),
        "Made.",
        "It is made.",
    ),
    Ask(
        "List the files",
        Call("code", {"input": "List them"}),
        Call("exec_command", {"cmd": "ls", "login": False}),
        "None.",
        "There are none.",
        user="ben",
    ),
]
