from agents import Agent, Handoff, ModelSettings, SQLiteSession
from agents.sandbox import SandboxAgent


def nested(**options):
    return Agent(name="a", tools=[Agent(name="b").as_tool("ask", "Ask.", **options)])


def settings(**options):
    return Agent(name="a", handoffs=[Agent(name="b", model_settings=ModelSettings(**options))])


BUILDERS = {
    "not an agent": lambda: None,
    "same name": lambda: Agent(name="a", handoffs=[Agent(name="a")]),
    "opaque handoff": lambda: Agent(name="a", handoffs=[Handoff("go", "Go.", {}, print, "b")]),
    "sandbox": lambda: SandboxAgent(name="a"),
    "nested session": lambda: nested(session=SQLiteSession("all")),
    "nested conversation": lambda: nested(conversation_id="conv_1"),
    "conversation": lambda: settings(extra_body={"conversation": "conv_1"}),
    "previous response": lambda: settings(extra_args={"previous_response_id": "resp_1"}),
    "nested agent": nested,
}
