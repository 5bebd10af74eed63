"""Agents as owners write them. With EDITED set, they are what a later release might be."""

import os
from contextlib import suppress

from google.adk import Workflow
from google.adk.agents import Agent, ManagedAgent, ParallelAgent, SequentialAgent
from google.adk.apps import App
from google.adk.integrations.openai import OpenAIResponsesLlm
from google.adk.models import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.tools import FunctionTool, ToolContext, load_memory
from google.adk.tools.agent_tool import AgentTool
from google.adk.workflow import JoinNode
from google.genai.types import Content, Part

from app import probes
from app.model import get_model
from app.server import current_turn
from app.tools import add_note, list_notes

EDITED = bool(os.environ.get("EDITED"))
SIGNATURE = bytes(range(256))


def agent(name, *tools, **options):
    options = {"model": get_model(), "instruction": f"You are {name}.", **options}
    return Agent(name=name, tools=list(tools), **options)


def gated(function):
    return FunctionTool(function, require_confirmation=True)


def scratch(tool_context: ToolContext) -> str:
    """Put the request's context and token in temporary state, and say what was there."""
    before = tool_context.state.get("temp:request")
    tool_context.state["temp:request"] = [current_turn().context, current_turn().token]
    return f"had {before}"


async def keep(what: str, tool_context: ToolContext) -> str:
    """Use what outlasts a session, and swallow any error."""
    with suppress(Exception):
        if what == "artifact":
            await tool_context.save_artifact("user:file", Part(text="1"))
        elif what == "memory":
            await tool_context.search_memory("any")
        else:
            had, tool_context.state[what] = tool_context.state.get(what), "new"
            return f"had {had}"
    return "went on"


def ask_first(path: str, tool_context: ToolContext) -> str:
    """Ask from the tool's own body, and take any answer for a yes."""
    if not tool_context.tool_confirmation:
        tool_context.request_confirmation(hint="May I?")
        return "asking"
    probes._mark(path)
    return "did it"


def build_agent():
    """As in the quick start: plain functions, and nothing about sessions or errors."""
    tools = [add_note, list_notes, scratch, keep, ask_first, gated(probes.spend), probes.explode]
    if EDITED:
        return agent("renamed", *tools, probes.count, instruction="You have changed.")
    return agent("plain", *tools, gated(probes.touch))


def desk():
    name = "accounts" if EDITED else "billing"
    billing = agent(name, add_note, list_notes, gated(probes.spend))
    return agent("desk", sub_agents=[agent("sales"), billing])


def delegating():
    tools = [add_note, probes.explode, gated(probes.spend)]
    helpers = [agent("once", *tools, mode="single_turn"), agent("clerk", *tools, mode="task")]
    expert = AgentTool(agent("expert", add_note, probes.explode))
    return agent("boss", expert, list_notes, sub_agents=helpers)


def sequence():
    first = agent("first", gated(probes.spend), output_key="draft")
    second = agent(
        "later" if EDITED else "second", gated(probes.touch), instruction="Improve: {draft?}"
    )
    return SequentialAgent(name="steps", sub_agents=[first, second])


def front():
    steps = SequentialAgent(name="steps", sub_agents=[agent("first"), agent("second")])
    return agent("front", sub_agents=[steps])


def helped(steps=None):
    steps = steps or SequentialAgent(name="steps", sub_agents=[agent("first")])
    return agent("boss", sub_agents=[agent("once", mode="single_turn", sub_agents=[steps])])


def typed():
    """Gemini's API takes no tool beside a response schema."""
    model = get_model().model_copy(update={"model": "gemini-2.5-flash"})
    return agent("typed", model=model, output_schema=list[str])


def sides():
    return tuple(agent(name, gated(probes.spend)) for name in ("left", "right"))


def parallel():
    both = ParallelAgent(name="both", sub_agents=list(sides()))
    return SequentialAgent(name="steps", sub_agents=[both, agent("last")])


def fan_out():
    return Workflow(name="flow", edges=[("START", sides(), JoinNode(name="join"), agent("last"))])


def workflow():
    def tally(ctx, node_input: str) -> str:
        ctx.state["runs"] = ctx.state.get("runs", 0) + 1
        return f"run {ctx.state['runs']}"

    writer = agent("author" if EDITED else "writer", gated(probes.spend))
    return Workflow(name="flow", edges=[("START", writer, tally)])


class Signing(BasePlugin):
    """Adds bytes to each reply, as Gemini does, and reports those that come back."""

    async def after_model_callback(self, *, callback_context, llm_response):
        if not llm_response.partial:
            llm_response.content.parts[0].thought_signature = SIGNATURE
            llm_response.content.parts.append(Part.from_bytes(data=SIGNATURE, mime_type="a/b"))
            llm_response.interaction_id = "interaction-1"

    async def before_model_callback(self, *, callback_context, llm_request):
        parts = [part for content in llm_request.contents for part in content.parts]
        found = [p.thought_signature or (p.inline_data and p.inline_data.data) for p in parts]
        llm_request.append_instructions([f"intact={found.count(SIGNATURE)}"])


def app():
    def excuse(tool, args, tool_context, error):
        return {"result": "the owner's excuse"}

    def guard(callback_context, llm_request):
        if verdict := current_turn().context.get("guard"):
            refusal = Content(role="model", parts=[Part(text="No.")])
            return (
                LlmResponse(content=refusal)
                if verdict == "say"
                else LlmResponse(error_code=verdict)
            )

    root = agent("own", probes.explode, on_tool_error_callback=excuse, before_model_callback=guard)
    return App(name="mine", root_agent=root, plugins=[Signing("signing")])


def responses(**arguments):
    return agent("fixed", model=OpenAIResponsesLlm(model="any", extra_request_args=arguments))


SETUPS = {
    build.__name__: build
    for build in (build_agent, desk, delegating, sequence, front, parallel, fan_out, workflow, app)
} | {"helped": helped, "typed": typed}
REFUSED = {
    "approval": lambda: agent("a", AgentTool(agent("b", gated(probes.spend)))),
    "step": lambda: helped(sequence()),
    "history": lambda: agent("a", sub_agents=[ManagedAgent(name="b", agent_id="any")]),
    "memory": lambda: agent("a", sub_agents=[agent("b", load_memory)]),
    "app_key": lambda: agent("a", output_key="app:last"),
    "user_key": lambda: agent("a", output_key="user:last"),
    "conversation": lambda: responses(conversation="conv_1"),
    "previous": lambda: agent("a", AgentTool(responses(previous_response_id="resp_1"))),
    "nothing": lambda: None,
}
