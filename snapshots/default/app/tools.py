"""Your tools. What they put in `agent.state` is saved with the session."""

import json

from strands import ToolContext, tool

from app.server import current_turn


@tool(context=True)
async def add_note(text: str, tool_context: ToolContext) -> str:
    """Save a note for later in this conversation."""
    notes = [*(tool_context.agent.state.get("notes") or []), text]
    tool_context.agent.state.set("notes", notes)
    current_turn().shared["notes"] = notes
    return "Saved."


@tool(context=True)
async def list_notes(tool_context: ToolContext) -> str:
    """List the saved notes."""
    return json.dumps(tool_context.agent.state.get("notes") or [], ensure_ascii=False)


@tool(context=True)
async def clear_notes(tool_context: ToolContext) -> str:
    """Delete all saved notes."""
    tool_context.agent.state.set("notes", [])
    current_turn().shared["notes"] = []
    return "Cleared."


@tool
async def whoami() -> str:
    """Say who the user is, and what context came with their request."""
    turn = current_turn()
    return json.dumps({"user": turn.user, "context": turn.context}, ensure_ascii=False)
