"""An output schema beside tools, which ADK turns into the tool set_model_response."""

from google.adk.agents import Agent
from pydantic import BaseModel

from app.model import get_model
from app.oracle import Ask, Call, ran

ANSWERS_IN_JSON = True


class City(BaseModel):
    name: str
    people: int


def census(city: str) -> int:
    """Count a city's people."""
    ran("census", city=city)
    return 700_000


def build_agent():
    return Agent(
        name="atlas", model=get_model(), tools=[census], output_schema=City, output_key="city"
    )


CONVERSATION = [
    Ask(
        "Oslo",
        Call("census", {"city": "Oslo"}),
        Call("set_model_response", {"name": "Oslo", "people": "many"}),
        Call("set_model_response", {"name": "Oslo", "people": 700_000}),
    ),
    Ask("Bergen", Call("set_model_response", {"name": "Bergen", "people": 290_000})),
]
