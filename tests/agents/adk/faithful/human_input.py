"""A workflow that asks for text and for an object, and then runs a gated tool as a step."""

from google.adk import Agent, Context, Workflow
from google.adk.events import RequestInput
from google.adk.tools import FunctionTool
from pydantic import BaseModel

from app.model import get_model
from app.oracle import Approve, Ask, Respond, ran


class Stay(BaseModel):
    nights: int


def ask_city():
    yield RequestInput(message="Which city?")


def ask_stay(ctx: Context, node_input: str):
    yield RequestInput(message="How long?", payload={"plan": node_input}, response_schema=Stay)


def reserve(nights: int) -> dict:
    """Reserve a room."""
    ran("reserve", nights=nights)
    if nights > 30:
        raise ConnectionError("login failed with password swordfish")
    return {"reserved": nights}


def build_agent():
    planner = Agent(name="planner", model=get_model(), instruction="Plan a trip to this city.")
    gated = FunctionTool(reserve, require_confirmation=True)
    return Workflow(name="trip", edges=[("START", ask_city, planner, ask_stay, gated)])


CONVERSATION = [
    Ask("Book a trip"),
    Ask("Me too", user="ben"),
    Respond("Porto", "See the river."),
    Respond({"nights": 2}),
    Approve(),
    Respond("Rome", "See the ruins.", user="ben"),
    Respond({"nights": 99}, user="ben"),
    Approve(user="ben", fails="turn_failed"),
]
