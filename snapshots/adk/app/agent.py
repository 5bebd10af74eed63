"""Your agent. The server calls `build_agent` once, and runs every session on the result."""

from google.adk.agents import Agent
from google.adk.tools.function_tool import FunctionTool

from app.model import get_model
from app.tools import add_note, clear_notes, list_notes, whoami


def build_agent() -> Agent:
    return Agent(
        name="assistant",
        model=get_model(),
        instruction="You are a helpful assistant. You can keep notes for the user.",
        tools=[add_note, list_notes, FunctionTool(clear_notes, require_confirmation=True), whoami],
    )
