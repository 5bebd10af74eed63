"""Your tools. What they write to the graph's state is saved with the session."""

import json
import operator
from typing import Annotated, Any

from langchain.agents import AgentState
from langchain.messages import ToolMessage
from langchain.tools import ToolRuntime, tool
from langgraph.types import Command, Overwrite

from app.server import current_turn


class State(AgentState[Any]):
    notes: Annotated[list[str], operator.add]


@tool
async def add_note(text: str, runtime: ToolRuntime) -> Command[Any]:
    """Save a note for later in this conversation."""
    current_turn().shared.setdefault("notes", []).append(text)
    result = ToolMessage("Saved.", tool_call_id=runtime.tool_call_id)
    return Command(update={"notes": [text], "messages": [result]})


@tool
async def list_notes(runtime: ToolRuntime) -> str:
    """List the saved notes."""
    return json.dumps(runtime.state["notes"], ensure_ascii=False)


@tool
async def clear_notes(runtime: ToolRuntime) -> Command[Any]:
    """Delete all saved notes."""
    current_turn().shared["notes"] = []
    result = ToolMessage("Cleared.", tool_call_id=runtime.tool_call_id)
    return Command(update={"notes": Overwrite([]), "messages": [result]})


@tool
async def whoami() -> str:
    """Say who the user is, and what context came with their request."""
    turn = current_turn()
    return json.dumps({"user": turn.user, "context": turn.context}, ensure_ascii=False)
