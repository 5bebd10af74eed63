from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware

from app import probes
from app.model import get_model
from app.tools import State, add_note, clear_notes, list_notes, whoami


def build_agent():
    gated = {"clear_notes": True, "spend": True}
    return create_agent(
        get_model(),
        system_prompt="You are under test.",
        tools=[add_note, list_notes, clear_notes, whoami, *probes.PLAIN, probes.spend],
        middleware=[HumanInTheLoopMiddleware(gated, interrupt_mode="per_call")],
        state_schema=State,
    )
