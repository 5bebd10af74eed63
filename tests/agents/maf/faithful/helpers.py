"""Helpers made at module level: an agent as a tool, and one that only a tool's body knows."""

from agent_framework import Agent, WorkflowBuilder
from agent_framework.openai import OpenAIChatCompletionClient

from app.faithful._cast import member
from app.oracle import Ask, Call, To

translator = Agent(OpenAIChatCompletionClient(model="small"), "You are the TRANSLATOR.")
pipeline = WorkflowBuilder(start_executor=member("checker")).build()
desk = (
    WorkflowBuilder(start_executor=member("scribe")).build().as_agent("desk", description="Desk.")
)


async def translate(text: str) -> str:
    """Translate a text."""
    return (await translator.run(text)).text


async def check(task: str) -> str:
    """Check a text."""
    return (await pipeline.run(task)).get_outputs()[0].text


def build_agent():
    return member("clerk", tools=[translate, check, member("poet").as_tool(), desk.as_tool()])


CONVERSATION = [
    Ask(
        "Help me",
        To("CLERK", [Call("translate", {"text": user}), Call("poet", {"task": user})], "Done."),
        To("TRANSLATOR", "Bonjour"),
        To("POET", "Roses"),
        user=user,
    )
    for user in ("ana", "ben")
]
