"""Triage hands over to a clerk, whose tool needs approval. The user is asked after each answer."""

from agent_framework.orchestrations import HandoffAgentUserRequest, HandoffBuilder

from app.faithful._cast import member, refund
from app.oracle import Approve, Ask, Call, Respond, To

REQUIRES = ["agent-framework-orchestrations"]


def build_agent():
    triage = member("triage", require_per_service_call_history_persistence=True)
    clerk = member("clerk", tools=[refund], require_per_service_call_history_persistence=True)
    builder = HandoffBuilder(
        participants=[triage, clerk],
        termination_condition=lambda said: bool(said) and "Goodbye" in said[-1].text,
    )
    return builder.with_start_agent(triage).build().as_agent(name="support")


def respond(data, decision):
    return HandoffAgentUserRequest.create_response(decision["answer"])


CONVERSATION = [
    Ask("Hello", To("TRIAGE", "What is wrong?")),
    Ask("Hi", To("TRIAGE", "Yes?"), user="ben"),
    Respond("It broke", To("TRIAGE", Call("handoff_to_clerk")), To("CLERK", "How much was it?")),
    Respond("Five", To("CLERK", Call("refund", {"amount": 5}))),
    Approve(To("CLERK", "Paid. More?")),
    Respond("No", To("CLERK", "Goodbye")),
]
