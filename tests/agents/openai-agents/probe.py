from agents import Agent, function_tool

from app import probes
from app.model import get_model
from app.tools import add_note, clear_notes, list_notes, whoami

TOOLS = [add_note, list_notes, clear_notes, whoami, *map(function_tool, probes.PLAIN)]
TOOLS.append(function_tool(probes.spend, needs_approval=True))


def build_agent():
    return Agent(name="Probe", model=get_model(), instructions="You are under test.", tools=TOOLS)
