"""Your agent. The server calls `build_agent` for each turn, and loads the session into it."""

from strands import Agent
from strands.vended_interventions.hitl import HumanInTheLoop

from app.model import get_model
from app.tools import add_note, clear_notes, list_notes, whoami


def build_agent() -> Agent:
    return Agent(
        model=get_model(),
        system_prompt="You are a helpful assistant. You can keep notes for the user.",
        tools=[add_note, list_notes, clear_notes, whoami],
        interventions=[HumanInTheLoop(allowed_tools=["*", "!clear_notes"])],
    )
