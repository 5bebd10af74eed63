from strands import Agent, tool
from strands.vended_interventions.hitl import HumanInTheLoop

from app import probes
from app.model import get_model
from app.tools import add_note, clear_notes, list_notes, whoami

TOOLS = [add_note, list_notes, clear_notes, whoami, *map(tool, [*probes.PLAIN, probes.spend])]


def build_agent():
    return Agent(
        model=get_model(),
        system_prompt="You are under test.",
        tools=TOOLS,
        interventions=[HumanInTheLoop(allowed_tools=["*", "!clear_notes", "!spend"])],
    )
