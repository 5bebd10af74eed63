"""Your tools. What they put in `ctx.session.state` is saved with the session."""

import json

from agent_framework import FunctionInvocationContext, tool

from app.server import current_turn


@tool
async def add_note(text: str, ctx: FunctionInvocationContext) -> str:
    """Save a note for later in this conversation."""
    assert ctx.session
    notes = [*ctx.session.state.get("notes", []), text]
    ctx.session.state["notes"] = current_turn().shared["notes"] = notes
    return "Saved."


@tool
async def list_notes(ctx: FunctionInvocationContext) -> str:
    """List the saved notes."""
    assert ctx.session
    return json.dumps(ctx.session.state.get("notes", []), ensure_ascii=False)


@tool(approval_mode="always_require")
async def clear_notes(ctx: FunctionInvocationContext) -> str:
    """Delete all saved notes."""
    assert ctx.session
    ctx.session.state["notes"] = current_turn().shared["notes"] = []
    return "Cleared."


@tool
async def whoami() -> str:
    """Say who the user is, and what context came with their request."""
    turn = current_turn()
    return json.dumps({"user": turn.user, "context": turn.context}, ensure_ascii=False)
