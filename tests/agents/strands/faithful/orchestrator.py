"""Agents as tools: one that is gated and has a gate of its own, and a delegate."""

from strands import Agent, tool
from strands.vended_interventions.hitl import HumanInTheLoop

from app.model import get_model
from app.oracle import Approve, Ask, Call, To, ran


@tool
def pay(amount: int) -> str:
    """Pay a bill."""
    ran("pay", amount=amount)
    return f"Paid {amount}."


def build_agent():
    banker = Agent(
        get_model(),
        system_prompt="You are the BANKER.",
        tools=[pay],
        interventions=[HumanInTheLoop()],
    )
    expert = Agent(get_model(), system_prompt="You are the EXPERT.")
    return Agent(
        get_model(),
        system_prompt="You are the LEAD.",
        tools=[
            banker.as_tool(name="banker", preserve_context=True),
            expert.as_tool(name="expert", delegate=True),
        ],
        interventions=[HumanInTheLoop(allowed_tools=["expert"])],
    )


CONVERSATION = [
    Ask("Pay the rent", To("LEAD", Call("banker", {"input": "The rent"}))),
    Approve(To("BANKER", Call("pay", {"amount": 700}))),
    Approve(To("BANKER", "Done."), To("LEAD", "It is paid.")),
    Ask("Was that wise?", To("LEAD", Call("expert", {"input": "Wise?"})), To("EXPERT", "Quite.")),
    Ask("Check", To("LEAD", Call("banker", {"input": "What did you pay?"}))),
    Approve(To("BANKER", "700."), To("LEAD", "700, it says.")),
]
