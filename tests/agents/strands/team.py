"""An agent with Strands' defaults, whose tools are other agents in each way that Strands has."""

import os

from strands import Agent, ToolContext, tool
from strands.agent.conversation_manager import SummarizingConversationManager
from strands.hooks import BeforeModelCallEvent
from strands.models.openai import OpenAIModel
from strands.vended_interventions.hitl import HumanInTheLoop

from app import probes
from app.model import get_model
from app.server import current_turn
from app.tools import add_note, list_notes

EDITED = bool(os.environ.get("EDITED"))
TOOLS = [add_note, list_notes, *map(tool, [probes.spend, probes.explode, probes.touch])]
SHARED = Agent(model=get_model(), context_manager="auto")
UNUSED = Agent(model=get_model())


@tool
def research(query: str) -> str:
    """Build an agent and call it from a thread, as Strands' guide does."""
    return str(Agent(model=get_model(), tools=TOOLS, interventions=gate())(query))


@tool
async def gossip(query: str) -> str:
    """Call an agent that outlives the turn."""
    return str(await SHARED.invoke_async(query))


@tool
async def photo() -> dict:
    """Return bytes."""
    image = {"format": "png", "source": {"bytes": b"\x89PNG\0\xff"}}
    return {"status": "success", "content": [{"image": image}]}


@tool
async def report() -> str:
    """Return more than a context manager leaves in the history."""
    return "filler\n" * 10_000 + "the needle" + "\nfiller" * 10_000


@tool(context=True)
async def finish(tool_context: ToolContext) -> str:
    """End the turn without another model call."""
    tool_context.agent.cancel(after_current_tools=True)
    return "finished"


class CutShort(OpenAIModel):
    def format_chunk(self, event, **options):
        if event["chunk_type"] == "message_stop":
            event = event | {"data": "length"}
        return super().format_chunk(event, **options)


def ask_first(event: BeforeModelCallEvent) -> None:
    if event.agent.messages[-1]["content"][0].get("text", "").startswith("ask"):
        event.cancel = f"answer={event.interrupt('check', 'Go on?')}"


def gate():
    return [HumanInTheLoop(allowed_tools=["*", "!spend"])]


def helper(name, **options):
    manager = SummarizingConversationManager() if EDITED else None
    agent = Agent(get_model(), tools=TOOLS, interventions=gate(), conversation_manager=manager)
    return agent.as_tool(name=name, **options)


def build_agent():
    helpers = [helper("fresh"), helper("lasting", preserve_context=True)]
    helpers.append(helper("expert", delegate=True))
    if EDITED:
        return Agent(
            model=get_model(),
            name="renamed",
            agent_id="renamed",
            system_prompt="New instructions.",
            tools=[tool(probes.spend), tool(probes.count), *helpers],
            conversation_manager=SummarizingConversationManager(),
        )
    return Agent(
        model=CutShort(model_id="any") if session_is("short") else get_model(),
        tools=[*TOOLS, *helpers, research, gossip, photo, report, finish],
        interventions=gate(),
        hooks=[ask_first],
        context_manager="auto" if session_is("managed") else None,
    )


def session_is(kind):
    try:
        return current_turn().session_id.startswith(kind)
    except RuntimeError:  # at start-up
        return False
