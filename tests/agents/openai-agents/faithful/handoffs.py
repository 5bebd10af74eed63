"""Triage with handoffs: plain, with an input and a callback, filtered, and with nested history."""

from agents import Agent, function_tool, handoff
from agents.extensions.handoff_filters import remove_all_tools
from agents.extensions.handoff_prompt import prompt_with_handoff_instructions
from pydantic import BaseModel

from app.model import get_model
from app.oracle import Approve, Ask, Call, ran


class Escalation(BaseModel):
    reason: str


@function_tool(needs_approval=True)
def refund(amount: int) -> str:
    """Pay an amount back."""
    ran("refund", amount=amount)
    return "Refunded."


def agent(name, **options):
    instructions = prompt_with_handoff_instructions(f"You are {name}.")
    return Agent(name, instructions=instructions, model=get_model(), **options)


def escalated(ctx, given):
    ran("escalated", reason=given.reason)


def build_agent():
    triage = agent("Triage", tools=[refund])
    triage.handoffs = [
        agent("Billing", tools=[refund], handoffs=[triage]),
        handoff(agent("Manager"), on_handoff=escalated, input_type=Escalation),
        handoff(agent("Faq", handoffs=[triage]), input_filter=remove_all_tools),
        handoff(agent("Legal"), nest_handoff_history=True),
    ]
    return triage


CONVERSATION = [
    Ask("My bill is wrong", Call("transfer_to_billing"), Call("refund", {"amount": 5})),
    Ask("Hello", "Triage here.", user="ben"),
    Approve("You have it back."),
    Ask("Thanks", "Billing still."),
    Ask(
        "Your manager, please",
        Call("transfer_to_triage"),
        Call("transfer_to_manager", {"reason": "Asked"}),
        "Manager here.",
    ),
]
CONVERSATION_PAUSED_FILTER = [
    Ask("Refund me. When do you open?", [Call("refund", {"amount": 5}), Call("transfer_to_faq")]),
    Approve("At nine."),
    Ask("Thanks", "You are welcome."),
]
CONVERSATION_FILTERED = [
    Ask("Hello", "Triage here."),
    Ask("When do you open?", Call("transfer_to_faq"), "At nine."),
    Ask("I will sue", Call("transfer_to_triage"), Call("transfer_to_legal"), "Legal here."),
    Ask("Really", "Noted."),
]
