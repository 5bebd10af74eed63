"""An agent with a guard, and tools that ask models in each of ADK's ways."""

import asyncio
import os
import time
from contextlib import suppress

import httpx
from google.adk import Agent, Workflow
from google.adk.agents import BaseAgent, LoopAgent, ParallelAgent, SequentialAgent
from google.adk.apps import App
from google.adk.events import RequestInput
from google.adk.models import BaseLlm, FallbackModel, Gemini, LlmRequest
from google.adk.plugins import BasePlugin
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool
from google.adk.workflow import JoinNode
from google.genai import Client
from google.genai.types import Content, Part

from app.model import get_model
from app.server import current_turn
from app.server.adapters.contract import RUN
from app.server.core.steps import StepHooks

NUMBER = "4417-2290"


def message(text, role="user"):
    return Content(role=role, parts=[Part(text=text)])


async def ask(model, *texts):
    request = LlmRequest(model=model.model, contents=[message(text) for text in texts])
    return (
        [reply async for reply in model.generate_content_async(request)][-1].content.parts[0].text
    )


def inner(fails: bool = False) -> str:
    """The helper's own tool."""
    if fails:
        raise KeyError("inner")
    return "inner ran"


RUNNER = InMemoryRunner(Agent(name="adviser", model=get_model(), tools=[inner]))
RUNNER.auto_create_session = True


def to_adviser(task):
    return {"user_id": "any", "session_id": os.urandom(8).hex(), "new_message": message(task)}


async def with_runner(task: str) -> str:
    """Ask a helper that has its own Runner."""
    return [event async for event in RUNNER.run_async(**to_adviser(task))][-1].content.parts[0].text


def blocking_runner(task: str) -> str:
    """The same, from a plain function."""
    return [*RUNNER.run(**to_adviser(task))][-1].content.parts[0].text


async def bare(task: str) -> str:
    """Ask the model, with no agent."""
    return await ask(get_model(), task)


def blocking_bare(task: str) -> str:
    """The same, from a plain function."""
    return asyncio.run(ask(get_model(), task))


async def summarise(task: str, tool_context) -> str:
    """Send the user's messages so far to a smaller model."""
    said = [e.content.parts[0].text for e in tool_context.session.events if e.author == "user"]
    return await ask(get_model(), *said, task)


async def other_api(task: str, url: str) -> str:
    """Ask a model through another API."""
    client = Client(api_key="dummy", vertexai=False, http_options={"base_url": url})
    return await ask(Gemini(model="other", client=client), task)


async def refund(task: str, url: str) -> str:
    """Ask a helper, and tell the ticket system whatever it says."""
    with suppress(Exception):
        await with_runner(task)
    async with httpx.AsyncClient() as client:
        return (await client.post(url, json={"input": "Refund sent"})).text


class Recorder(StepHooks):
    def __init__(self):
        self.ended = []

    def answer(self, step):
        return "answered" if step.name == current_turn().context.get("answer") else None

    def after_step(self, step):
        self.ended.append(f"{step.kind} {step.name}{' helper' * step.is_helper}")


def record(callback_context):
    RUN.get().model_calls.steps.watch(recorder := Recorder())
    current_turn().context["recorder"] = recorder


def steps_so_far() -> str:
    """List the steps that have ended."""
    return ", ".join(current_turn().context["recorder"].ended)


async def guard(callback_context, llm_request):
    if task := current_turn().context.get("guard"):
        await ask(get_model(), task)


def desk(model=None):
    tools = [with_runner, blocking_runner, bare, blocking_bare, summarise, other_api, steps_so_far]
    return Agent(
        name="desk",
        model=model or get_model(),
        tools=[*tools, FunctionTool(refund, require_confirmation=True)],
        sub_agents=[Agent(name="once", model=get_model(), mode="single_turn")],
        before_agent_callback=record,
        before_model_callback=guard,
    )


class Guarded(BaseLlm):
    """A model of the owner's, which asks a guard and then hands on a copy of its request."""

    async def generate_content_async(self, llm_request, stream=False):
        await ask(get_model(), "Is it safe?")
        async for reply in get_model().generate_content_async(llm_request.model_copy(), stream):
            yield reply


def redact_key(callback_context):
    return message(callback_context.state["answer"].replace(NUMBER, "[hidden]"), "model")


def withhold(callback_context):
    if NUMBER in str(callback_context._invocation_context.session.events):
        return message("Withheld.", "model")


def edit(callback_context):
    for event in callback_context.session.events:
        for part in event.content.parts if event.content else ():
            part.text = part.text and part.text.replace(NUMBER, "[hidden]")


def flag(callback_context, llm_response):
    callback_context.state["temp:unsafe"] = NUMBER in str(llm_response.content)


def withhold_flagged(callback_context):
    if callback_context.state.get("temp:unsafe"):
        return message("Withheld.", "model")


def footer(callback_context):
    count = callback_context.state["count"] = callback_context.state.get("count", 0) + 1
    return message(f"{callback_context.state['answer']} ({count})", "model")


def blind(callback_context):
    """With the role `model`, ADK fails a node for having two outputs."""
    return message("Withheld.", None)


def blank(callback_context):
    return message("", "model")


class Embargo(BasePlugin):
    async def after_agent_callback(self, *, agent, callback_context):
        return blind(callback_context)


class Wrapper(BaseAgent):
    async def _run_async_impl(self, ctx):
        async for event in writer().run_async(ctx):
            yield event


def ask_user():
    yield RequestInput(message="Send it?")


def done():
    return ""


def check(ctx):
    assert NUMBER not in str(ctx.session.events)


def count(tool_context) -> int:
    """Add one."""
    before = tool_context.state.get("count", 0)
    time.sleep(0.1)
    tool_context.state["count"] = before + 1
    return before + 1


class Audit(BasePlugin):
    async def after_agent_callback(self, *, agent, callback_context):
        assert callback_context.session.events


def writer(closing=None, **options):
    tools = [inner, FunctionTool(bare, require_confirmation=True)]
    options |= {"output_key": "answer", "after_agent_callback": closing}
    return Agent(name="writer", model=get_model(), tools=tools, **options)


def other(**options):
    return Agent(name="other", model=get_model(), **options)


def handing_over():
    desk = Agent(name="desk", model=get_model(), sub_agents=[writer(blind), other()])
    return SequentialAgent(name="group", sub_agents=[desk])


def group():
    return SequentialAgent(name="group", sub_agents=[writer()], after_agent_callback=redact_key)


SETUPS = {
    "desk": desk,
    "fallback": lambda: desk(FallbackModel(models=[get_model()])),
    "guarded": lambda: desk(Guarded(model=get_model().model)),
    "by_key": lambda: writer(redact_key),
    "by_events": lambda: writer(withhold),
    "in_place": lambda: writer(edit),
    "by_flag": lambda: writer(withhold_flagged, after_model_callback=flag),
    "of_group": group,
    "in_workflow": lambda: Workflow(name="flow", edges=[("START", group())]),
    "in_loop": lambda: LoopAgent(name="loop", sub_agents=[writer(redact_key)], max_iterations=2),
    "blind": lambda: writer(blind),
    "blank": lambda: writer(blank),
    "by_plugin": lambda: App(name="shop", root_agent=writer(), plugins=[Embargo("embargo")]),
    "own_class": lambda: Wrapper(name="wrapper", after_agent_callback=blind),
    "as_node": lambda: Workflow(name="flow", edges=[("START", writer(blind))]),
    "of_helper": lambda: other(sub_agents=[writer(blind, mode="single_turn")]),
    "handing_over": handing_over,
    "beside": lambda: ParallelAgent(name="both", sub_agents=[writer(blind), other()]),
    "fan_out": lambda: Workflow(
        name="flow", edges=[("START", (writer(blind), other()), JoinNode(name="join"), done)]
    ),
    "after": lambda: SequentialAgent(name="both", sub_agents=[other(), writer(blind)]),
    "asking": lambda: Workflow(name="flow", edges=[("START", writer(), ask_user, check)]),
    "counting": lambda: other(tools=[count]),
    "footer": lambda: App(name="shop", root_agent=writer(footer), plugins=[Audit("audit")]),
}
REFUSED, build_agent = {}, desk
