"""Model calls that are not the conversation's: a guard's, a summariser's and those of tools."""

import asyncio
import os
from contextlib import suppress

import httpx2
from agent_framework import (
    Agent,
    BaseChatClient,
    ChatMiddlewareLayer,
    FunctionInvocationContext,
    FunctionInvocationLayer,
    Message,
    chat_middleware,
    tool,
)
from agent_framework.exceptions import ChatClientException
from agent_framework.openai import (
    OpenAIChatClient,
    OpenAIChatCompletionClient,
    RawOpenAIChatCompletionClient,
)

from app.model import get_model
from app.server import current_turn


async def ask(text, client=None):
    return (await (client or get_model()).get_response([Message("user", [text])])).text


async def post(url):
    async with httpx2.AsyncClient() as http:
        return (await http.post(url, json={"input": "Refund sent"})).text


@tool(approval_mode="always_require")
async def refund(task: str, url: str) -> str:
    """Have a note written, and close the ticket."""
    with suppress(ChatClientException):
        await Agent(get_model()).run(task)
    return await post(url)


async def consult(task: str, how: str, ctx: FunctionInvocationContext) -> str:
    """Ask a helper."""
    if how == "agent":
        return (await Agent(get_model()).run(task)).text
    if how == "stream":
        return (await Agent(get_model()).run(task, stream=True).get_final_response()).text
    if how == "same session":
        return (await Agent(get_model()).run(task, session=ctx.session)).text
    is_chat = isinstance(get_model(), OpenAIChatCompletionClient)
    other = OpenAIChatClient if is_chat else OpenAIChatCompletionClient
    kind = {"client": type(get_model()), "raw": RawOpenAIChatCompletionClient, "other": other}[how]
    return await ask(task, kind(model="small", api_key=os.environ["OPENAI_API_KEY"]))


def consult_blocking(task: str) -> str:
    """Ask a helper from a plain function."""
    return asyncio.run(Agent(get_model()).run(task)).text


@chat_middleware
async def guard(context, call_next):
    if question := current_turn().context.get("guard"):
        await ask(question)
    await call_next()


async def compact(messages):
    if url := current_turn().context.get("compaction"):
        await post(url)
    return False


class Router(FunctionInvocationLayer, ChatMiddlewareLayer, BaseChatClient):
    def _inner_get_response(self, *, messages, stream, options, **_):
        return RawOpenAIChatCompletionClient(
            model="large", async_client=get_model().client
        ).get_response(messages, stream=stream, options=options)


def build_agent():
    return Agent(
        Router() if os.getenv("ROUTER") else get_model(),
        tools=[refund, consult, consult_blocking],
        middleware=[guard],
        compaction_strategy=compact,
    )
