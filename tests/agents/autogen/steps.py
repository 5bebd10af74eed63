"""Agents whose tools, clients and wrappers make model calls of their own."""

import asyncio
import os
from contextlib import suppress

import httpx2
from autogen_agentchat.agents import AssistantAgent, BaseChatAgent
from autogen_agentchat.conditions import MaxMessageTermination
from autogen_agentchat.messages import TextMessage
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_agentchat.tools import AgentTool
from autogen_core.models import (
    AssistantMessage,
    ChatCompletionClient,
    CreateResult,
    RequestUsage,
    UserMessage,
)
from autogen_ext.models.openai import OpenAIChatCompletionClient
from openai import AsyncOpenAI

from app.model import get_model
from app.server import current_turn
from app.server.adapters.autogen import needs_approval

INFO = get_model().model_info
SMALL = OpenAIChatCompletionClient(model="small", model_info=INFO)


def agent(name, client=None, *tools):
    options = {"model_client_stream": True, "max_tool_iterations": 50}
    return AssistantAgent(name, client or get_model(), tools=list(tools), **options)


def said(*texts):
    return [UserMessage(content=text, source="user") for text in texts]


async def guard(messages):
    """It reads the whole conversation, and may be too small for it."""
    with suppress(Exception):
        await SMALL.create([*messages, *said(current_turn().context["guard"])])


class Subclassed(OpenAIChatCompletionClient):
    async def create_stream(self, messages, **options):
        await guard(messages)
        async for item in super().create_stream(messages, **options):
            yield item


class Around(ChatCompletionClient):
    model_info = INFO
    actual_usage = capabilities = close = count_tokens = remaining_tokens = total_usage = None

    def __init__(self, inner):
        self.inner = inner

    async def create(self, messages, **options): ...

    async def create_stream(self, messages, **options):
        await guard(messages)
        async for item in self.inner.create_stream(messages, **options):
            yield item


class Screening(BaseChatAgent):
    produced_message_types = (TextMessage,)

    def __init__(self):
        super().__init__("screening", "Asks a guard first.")
        self.guard, self.inner = agent("guard", SMALL), agent("inner")

    async def on_messages(self, messages, cancellation_token):
        question = TextMessage(source="screening", content=current_turn().context["guard"])
        with suppress(Exception):
            await self.guard.on_messages([*messages, question], cancellation_token)
        return await self.inner.on_messages(messages, cancellation_token)

    async def on_reset(self, cancellation_token): ...


@needs_approval
async def refund(task: str, url: str) -> str:
    with suppress(Exception):
        await agent("clerk").run(task=task)
    async with httpx2.AsyncClient(trust_env=False) as client:
        return (await client.post(url, json={"input": "Refund sent"})).text


async def ask_small(texts: list[str]) -> str:
    messages = said(*texts)
    messages[1::2] = [AssistantMessage(content=text, source="model") for text in texts[1::2]]
    return (await SMALL.create(messages)).content


async def ask_stream(task: str) -> str:
    return [item async for item in get_model().create_stream(said(task))][-1].content


async def ask_agent(task: str) -> str:
    return (await agent("helper").run(task=task)).messages[-1].content


async def ask_other_api(task: str) -> str:
    """With a client whose class is newer than the server, for an API that it does not read."""

    class Foreign(ChatCompletionClient):
        model_info = INFO
        actual_usage = capabilities = close = count_tokens = remaining_tokens = total_usage = None
        create_stream = None

        async def create(self, messages, **options):
            async with AsyncOpenAI(base_url=os.environ["OTHER_URL"]) as sdk:
                body = {
                    "model": "other",
                    "max_tokens": 9,
                    "messages": [{"role": "user", "content": task}],
                }
                reply = await sdk.post("/v1/messages", cast_to=object, body=body)
            usage = RequestUsage(reply["usage"]["input_tokens"], reply["usage"]["output_tokens"])
            text = reply["content"][0]["text"]
            return CreateResult(finish_reason="stop", content=text, usage=usage, cached=False)

    return (await Foreign().create(said(task))).content


HELPER = agent("lasting")
TEAM = RoundRobinGroupChat([agent("member")], termination_condition=MaxMessageTermination(2))


def blocking(how: str, task: str) -> str:
    if how == "client":
        return asyncio.run(get_model().create(said(task))).content
    runner = {"new": agent("helper"), "lasting": HELPER, "team": TEAM}[how]
    return asyncio.run(runner.run(task=task)).messages[-1].content


TOOLS = refund, ask_small, ask_stream, ask_agent, ask_other_api, blocking
SETUPS = {
    "tools": lambda: agent("lead", None, *TOOLS, AgentTool(agent("expert", SMALL))),
    "subclassed": lambda: agent("lead", Subclassed(**get_model()._raw_config)),
    "around": lambda: agent("lead", Around(get_model())),
    "screening": Screening,
}


def build_agent():
    try:
        return SETUPS[current_turn().context["setup"]]()
    except RuntimeError:
        return SETUPS["tools"]()
