"""Your tools. What they put in `current_turn().state` is saved with the session."""

import json

from agents import function_tool

from app.server import current_turn


@function_tool
async def add_note(text: str) -> str:
    """Save a note for later in this conversation."""
    turn = current_turn()
    turn.state["notes"] = turn.shared["notes"] = [*turn.state.get("notes", []), text]
    return "Saved."


@function_tool
async def list_notes() -> str:
    """List the saved notes."""
    return json.dumps(current_turn().state.get("notes", []), ensure_ascii=False)


@function_tool(needs_approval=True)
async def clear_notes() -> str:
    """Delete all saved notes."""
    turn = current_turn()
    turn.state["notes"] = turn.shared["notes"] = []
    return "Cleared."


@function_tool
async def whoami() -> str:
    """Say who the user is, and what context came with their request."""
    turn = current_turn()
    return json.dumps({"user": turn.user, "context": turn.context}, ensure_ascii=False)
