"""A client whose owner shows the model exceptions, and stops after two failures in a row."""

from agent_framework import Agent
from agent_framework.openai import OpenAIChatCompletionClient

from app.oracle import Ask, Call, ran


def divide(by: int) -> float:
    """Divide one."""
    ran("divide", by=by)
    return 1 / by


def build_agent():
    limits = {"include_detailed_errors": True, "max_consecutive_errors_per_request": 2}
    client = OpenAIChatCompletionClient(model="small", function_invocation_configuration=limits)
    return Agent(client, tools=[divide])


CONVERSATION = [Ask("Go", Call("divide", {"by": 0}), Call("divide", {"by": 0}), "I cannot.")]
