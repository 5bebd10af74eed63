from unittest.mock import Mock

from agents import Agent, Computer, ComputerTool, Handoff, ModelSettings, RunConfig
from agents.sandbox import SandboxAgent, SandboxRunConfig


def nested(**options):
    return Agent(name="a", tools=[Agent(name="b").as_tool("ask", "Ask.", **options)])


def settings(**options):
    return Agent(name="a", handoffs=[Agent(name="b", model_settings=ModelSettings(**options))])


BUILDERS = {
    "not an agent": lambda: None,
    "opaque handoff": lambda: Agent(name="a", handoffs=[Handoff("go", "Go.", {}, print, "b")]),
    "sandbox": lambda: SandboxAgent(name="a"),
    "sandbox session": lambda: nested(run_config=RunConfig(sandbox=SandboxRunConfig(session=...))),
    "nested conversation": lambda: nested(conversation_id="conv_1"),
    "conversation": lambda: settings(extra_body={"conversation": "conv_1"}),
    "previous response": lambda: settings(extra_args={"previous_response_id": "resp_1"}),
    "computer": lambda: Agent(name="a", tools=[ComputerTool(Mock(Computer))]),
    "stored prompt": lambda: Agent(name="a", prompt={"id": "pmpt_1"}),
    "nested agent": nested,
}
