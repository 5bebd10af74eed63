"""What ADK keeps for a user: `user:` state, `user:` artifacts and the memory service."""

from google.adk.agents import Agent
from google.adk.events import Event
from google.adk.tools import ToolContext, load_memory
from google.genai.types import Part
from pydantic_core import to_jsonable_python

from app.model import get_model
from app.oracle import Ask, Call, To

IGNORE = [r"\d{4}-\d\d-\d\dT[\d:.]+"]


async def prefer(name: str, value: str, tool_context: ToolContext) -> str:
    """Keep a preference of the user's."""
    tool_context.state[f"user:{name}"] = value
    return "Kept."


async def log(text: str, tool_context: ToolContext) -> dict:
    """Write the user's logbook, and read what it had."""
    before = await tool_context.load_artifact("user:logbook")
    version = await tool_context.save_artifact("user:logbook", Part(text=text))
    return {"had": before and before.text, "version": version}


async def chatter(count: int, tool_context: ToolContext) -> str:
    """Add many messages to memory."""
    events = [Event(author="user", message=f"remark{number}") for number in range(count)]
    await tool_context.add_events_to_memory(events=events)
    return "Added."


async def memorise(callback_context):
    await callback_context.add_session_to_memory()


def as_json(tool, args, tool_context, tool_response):
    # Bare, ADK's OpenAILlm cannot send the object that load_memory returns.
    return {"result": to_jsonable_python(tool_response, exclude_none=True)}


def build_agent():
    return Agent(
        name="skipper",
        model=get_model(),
        instruction="Help with boats. Units: {user:units?}. Flag: {user:flag?}.",
        tools=[prefer, log, chatter, load_memory],
        after_tool_callback=as_json,
        after_agent_callback=memorise,
    )


CONVERSATION = [
    Ask("My boat is called Heron", Call("prefer", {"name": "units", "value": "metric"}), "Fine."),
    Ask("Log it", Call("log", {"text": "Set sail"}), "Logged."),
    Ask(
        "Its name?",
        To("Units: metric", Call("load_memory", {"query": "boat"})),
        Call("log", {"text": "Landed"}),
        "I found it.",
        session="second",
    ),
    Ask(
        "And mine?",
        To("Units: .", Call("load_memory", {"query": "boat"})),
        Call("log", {"text": "Moored"}),
        "I cannot tell.",
        user="ben",
    ),
]
