"""The plain agent, given to create_app in every way."""

from strands import Agent
from strands.agent.state import AgentState

from app.faithful.plain import build_agent as plain
from app.model import get_model
from app.ways import add_scripts, ways

build_agent = ways(plain)
STATE = AgentState()


async def one_state():
    return Agent(get_model(), state=STATE)


def extend(app):
    add_scripts(app, plain, one_state=one_state)
