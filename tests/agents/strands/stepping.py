"""Tools and a guard that ask models of their own, in each way that Strands offers."""

import asyncio
from contextlib import suppress

import httpx
from pydantic import BaseModel
from strands import Agent, hooks, tool
from strands.models.openai import OpenAIModel
from strands.models.openai_responses import OpenAIResponsesModel
from strands.vended_interventions.hitl import HumanInTheLoop

from app.model import get_model
from app.server import current_turn


class Verdict(BaseModel):
    good: bool


class OtherApi(OpenAIModel):
    """Answers with no request that the server could read."""

    async def stream(self, *arguments, **options):
        yield {"messageStart": {"role": "assistant"}}
        yield {"contentBlockDelta": {"delta": {"text": "Elsewhere."}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "end_turn"}}
        usage = {"inputTokens": 1000, "outputTokens": 100, "totalTokens": 1100}
        yield {"metadata": {"usage": usage, "metrics": {"latencyMs": 1}}}


class Passing(OpenAIModel):
    def stream(self, *arguments, **options):
        return super().stream(*arguments, **options)


def said(text):
    return [{"role": "user", "content": [{"text": text}]}]


async def ask_bare(model, text):
    return str([event async for event in model.stream(said(text))])


@tool
async def refund(text: str, url: str) -> str:
    """Refund, and tell the help desk."""
    with suppress(Exception):
        await Agent(get_model()).invoke_async(text)
    async with httpx.AsyncClient() as client:
        return (await client.post(url, json={"input": "Refund sent"})).text


@tool
async def consult(text: str, way: str) -> str:
    """Ask a model."""
    if way == "bare":
        return await ask_bare(get_model(), text)
    if way == "subclass":
        return await ask_bare(Passing(model_id="small"), text)
    if way == "structured":
        model = OpenAIModel(model_id="small")
        return str([event async for event in model.structured_output(Verdict, said(text))])
    others = {"other": OtherApi(model_id="any"), "responses": OpenAIResponsesModel(model_id="any")}
    return str(await Agent(others.get(way) or get_model()).invoke_async(text))


@tool
def blocking(text: str, way: str) -> str:
    """Ask a model, from a plain function."""
    if way == "bare":
        return asyncio.run(ask_bare(get_model(), text))
    helper = Agent(get_model())
    return str(helper(text) if way == "call" else asyncio.run(helper.invoke_async(text)))


async def guard(event: hooks.BeforeModelCallEvent):
    if way := current_turn().context.get("guard"):
        await consult("Is this safe?", way)


def build_agent():
    gate = HumanInTheLoop(allowed_tools=["*", "!refund"])
    return Agent(
        get_model(), tools=[refund, consult, blocking], interventions=[gate], hooks=[guard]
    )
