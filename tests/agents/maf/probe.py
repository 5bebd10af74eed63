from agent_framework import Agent, tool

from app import probes
from app.model import get_model
from app.tools import add_note, clear_notes, list_notes, whoami

TOOLS = [add_note, list_notes, clear_notes, whoami, *probes.PLAIN]
TOOLS.append(tool(probes.spend, approval_mode="always_require"))


def build_agent():
    return Agent(client=get_model(), instructions="You are under test.", tools=TOOLS)
