"""A team behind one agent, which is a member of another team."""

from autogen_agentchat.agents import SocietyOfMindAgent
from autogen_agentchat.teams import RoundRobinGroupChat

from app.faithful._parts import agent, refund
from app.model import get_model
from app.oracle import Approve, Ask, Call


def build_agent():
    inner = RoundRobinGroupChat([agent("writer"), agent("clerk", refund)], max_turns=2)
    society = SocietyOfMindAgent("society", inner, get_model())
    return RoundRobinGroupChat([society, agent("translator")], max_turns=2)


CONVERSATION = [
    Ask("Refund me", "A letter.", Call("refund", {"amount": 5})),
    Approve("Paid.", "We paid.", "Nous avons payé."),
    Ask("Thanks", "A note.", "Nothing to pay.", "Welcome.", "De rien."),
]
