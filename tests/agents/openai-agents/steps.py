"""Every way to ask a model beside the conversation. The request's `context` says which to use."""

import asyncio
import json
from contextlib import suppress
from pathlib import Path

import httpx2
from agents import (
    Agent,
    AgentHooks,
    ApplyPatchTool,
    CustomTool,
    Model,
    ModelSettings,
    ModelTracing,
    OpenAIChatCompletionsModel,
    Runner,
    ShellTool,
    function_tool,
)
from openai import AsyncOpenAI

from app.model import get_model
from app.server import current_turn
from app.server.adapters.contract import RUN
from app.server.core.steps import StepHooks

UNUSED = {"previous_response_id": None, "conversation_id": None, "prompt": None}


def question(instructions, given):
    return instructions, given, ModelSettings(), [], None, [], ModelTracing.DISABLED


def note(*entry):
    if path := current_turn().context.get("log"):
        with Path(path).open("a") as file:
            print(json.dumps(entry), file=file)


class Watcher(StepHooks):
    def answer(self, step):
        return "Canned." if step.kind == "tool" and "canned" in json.dumps(step.request) else None

    def after_step(self, step):
        if step.kind == "tool":
            note("step", step.name, step.reply)
        else:
            note("model", step.id, step.is_helper)


class Hooks(AgentHooks):
    async def on_start(self, context, agent):
        RUN.get().model_calls.steps.watch(Watcher())

    async def on_llm_start(self, context, agent, instructions, items):
        if prompt := current_turn().context.get("guard"):
            await get_model().get_response(*question("Guard.", prompt), **UNUSED)


class Router(Model):
    """Hands each call on, after a question of its own."""

    async def get_response(self, *args, **kwargs):
        return await get_model().get_response(*args, **kwargs)

    async def stream_response(self, *args, **kwargs):
        if prompt := current_turn().context.get("route"):
            await get_model().get_response(*question("Route.", prompt), **UNUSED)
        async for event in get_model().stream_response(*args, **kwargs):
            yield event


def helper(model=None, **options):
    return Agent("helper", model=model or get_model(), **options)


@function_tool(needs_approval=True)
async def refund(prompt: str, url: str) -> str:
    with suppress(Exception):
        await Runner.run(helper(), prompt)
    async with httpx2.AsyncClient(trust_env=False) as client:
        return (await client.post(url, json={"input": "Refund sent"})).text


@function_tool
async def ask(prompt: str, way: str) -> str:
    if way == "bare":
        await get_model().get_response(*question(None, prompt), **UNUSED)
    elif way == "bare stream":
        async for _ in get_model().stream_response(*question(None, prompt), **UNUSED):
            pass
    elif way == "other API":
        await Runner.run(helper(OpenAIChatCompletionsModel("small", AsyncOpenAI())), prompt)
    elif way == "compaction":
        with suppress(Exception):
            await AsyncOpenAI().responses.compact(model="small", input=prompt)
    else:
        await Runner.run(helper(tools=[function_tool(work, failure_error_function=None)]), prompt)
    return "Asked."


@function_tool
def ask_blocking(prompt: str, way: str) -> str:
    if way == "run_sync":
        return Runner.run_sync(helper(), prompt).final_output
    return asyncio.run(Runner.run(helper(), prompt)).final_output


def work(text: str):
    note("ran", text)
    if text == "fail":
        raise OSError
    return "Done."


class Editor:
    def delete_file(self, operation):
        return work(operation.path)


def gated(*_):
    return bool(current_turn().context.get("gated"))


def build_agent():
    tools = [
        ShellTool(executor=lambda r: work(r.data.action.commands[0]), needs_approval=gated),
        ApplyPatchTool(Editor(), needs_approval=gated),
        CustomTool("sql", "Run a query.", lambda context, text: work(text), needs_approval=gated),
    ]
    return Agent("main", model=Router(), hooks=Hooks(), tools=[refund, ask, ask_blocking, *tools])
