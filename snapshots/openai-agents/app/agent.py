"""Your agent. The server calls `build_agent` once, and the agent serves every session."""

from agents import Agent

from app.model import get_model
from app.tools import add_note, clear_notes, list_notes, whoami


def build_agent() -> Agent:
    return Agent(
        name="Assistant",
        model=get_model(),
        instructions="You are a helpful assistant. You can keep notes for the user.",
        tools=[add_note, list_notes, clear_notes, whoami],
    )
