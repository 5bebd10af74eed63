"""A Swarm, one of whose agents has a gated tool."""

from strands import Agent, tool
from strands.multiagent import Swarm
from strands.vended_interventions.hitl import HumanInTheLoop

from app.model import get_model
from app.oracle import Approve, Ask, Call, To, ran


@tool
def refund(amount: int) -> str:
    """Pay an amount back."""
    ran("refund", amount=amount)
    return f"Refunded {amount}."


def build_agent():
    triage = Agent(get_model(), name="triage", system_prompt="You are the TRIAGE.")
    billing = Agent(
        get_model(),
        name="billing",
        system_prompt="You are the BILLING desk.",
        tools=[refund],
        interventions=[HumanInTheLoop(allowed_tools=["handoff_to_agent"])],
    )
    return Swarm([triage, billing], max_handoffs=3)


# One exchange a session: on its own, a Swarm forgets the one before.
CONVERSATION = [
    Ask(
        "Refund order 17",
        To(
            "TRIAGE",
            Call(
                "handoff_to_agent",
                {"agent_name": "billing", "message": "A refund", "context": {"order": 17}},
            ),
            "Passing you on.",
        ),
        To("BILLING", Call("refund", {"amount": 5})),
    ),
    Ask("Hello", To("TRIAGE", "Hello there."), user="ben"),
    Approve(To("BILLING", "You have it back.")),
]
