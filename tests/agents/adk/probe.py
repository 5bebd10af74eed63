from google.adk.agents import Agent
from google.adk.tools import FunctionTool

from app import probes
from app.model import get_model
from app.tools import add_note, clear_notes, list_notes, whoami


def build_agent():
    gated = [FunctionTool(f, require_confirmation=True) for f in (clear_notes, probes.spend)]
    return Agent(
        name="assistant",
        model=get_model(),
        instruction="You are under test.",
        tools=[add_note, list_notes, whoami, *probes.PLAIN, *gated],
    )
