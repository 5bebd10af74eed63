"""Lifecycle hooks, one of which takes account numbers out of the model's answers."""

import asyncio
import re

from agents import Agent, AgentHooks, function_tool

from app.model import get_model
from app.oracle import Ask, Call, ran


class Hooks(AgentHooks):
    async def on_start(self, context, agent):
        ran("on_start")

    async def on_tool_end(self, context, agent, tool, result):
        ran("on_tool_end", result=result)

    async def on_llm_end(self, context, agent, response):
        await asyncio.sleep(0.01)  # as a call to a moderation service would
        for part in (p for item in response.output if item.type == "message" for p in item.content):
            part.text = re.sub(r"\d{4}-\d{4}", "[hidden]", part.text)


@function_tool
def balance() -> str:
    """Tell the balance."""
    return "12"


def build_agent():
    return Agent("Teller", model=get_model(), hooks=Hooks(), tools=[balance])


CONVERSATION = [
    Ask("My account?", Call("balance"), "It is 4417-2290."),
    Ask("Thanks", "You are welcome."),
]
