"""A global gate whose classifier lets small payments through."""

from strands import Agent, tool
from strands.vended_interventions.hitl import HumanInTheLoop
from strands.vended_interventions.hitl.classifier import ClassifierResult

from app.model import get_model

GATE = HumanInTheLoop(
    classifier=lambda event, **_: ClassifierResult(event.tool_use["input"]["amount"] > 10)
)


@tool
def pay(amount: int) -> str:
    """Pay."""
    return "Paid."


def build_agent():
    return Agent(get_model(), tools=[pay], interventions=[GATE])
