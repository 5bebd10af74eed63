"""A swarm that hands off to a UserProxyAgent, whose input function would read standard input."""

from autogen_agentchat.agents import UserProxyAgent
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.teams import Swarm

from app.faithful._parts import agent, look_up
from app.oracle import Ask, Call, Respond


def build_agent():
    customer = UserProxyAgent("customer", input_func=lambda prompt: input(f"> {prompt}"))
    return Swarm(
        [agent("desk", look_up, handoffs=["customer"]), customer],
        termination_condition=TextMentionTermination("TERMINATE"),
    )


CONVERSATION = [
    Ask("Where is it?", Call("transfer_to_customer")),
    Respond("Order A", Call("look_up", {"order": "A"}), "It is late. TERMINATE"),
]
