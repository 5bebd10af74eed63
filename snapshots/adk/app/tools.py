"""Your tools. What they put in `tool_context.state` is saved with the session."""

import json

from google.adk.tools.tool_context import ToolContext

from app.server import current_turn


async def add_note(text: str, tool_context: ToolContext) -> str:
    """Save a note for later in this conversation."""
    # Async, with no await between the read and the write: parallel calls cannot lose a note.
    notes = [*tool_context.state.get("notes", []), text]
    tool_context.state["notes"] = current_turn().shared["notes"] = notes
    return "Saved."


async def list_notes(tool_context: ToolContext) -> str:
    """List the saved notes."""
    return json.dumps(tool_context.state.get("notes", []), ensure_ascii=False)


async def clear_notes(tool_context: ToolContext) -> str:
    """Delete all saved notes."""
    tool_context.state["notes"] = current_turn().shared["notes"] = []
    return "Cleared."


async def whoami() -> str:
    """Say who the user is, and what context came with their request."""
    turn = current_turn()
    return json.dumps({"user": turn.user, "context": turn.context}, ensure_ascii=False)
