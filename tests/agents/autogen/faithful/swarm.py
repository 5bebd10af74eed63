"""The guide's customer support: handoffs between agents, and to the user."""

from autogen_agentchat.conditions import HandoffTermination, TextMentionTermination
from autogen_agentchat.teams import Swarm

from app.faithful._parts import agent, refund
from app.oracle import Approve, Ask, Call


def build_agent():
    return Swarm(
        [agent("desk", handoffs=["billing"]), agent("billing", refund, handoffs=["desk", "user"])],
        termination_condition=HandoffTermination("user") | TextMentionTermination("TERMINATE"),
    )


CONVERSATION = [
    Ask("Refund me", Call("transfer_to_billing"), "How much?", Call("transfer_to_user")),
    Ask("Five", Call("refund", {"amount": 5})),
    Ask("Hello", "Hello. TERMINATE", user="ben"),
    Approve(Call("transfer_to_desk"), "All done. TERMINATE"),
    Ask("Thanks", "Bye. TERMINATE"),
]
