"""A model chooses the speaker, except where a function does."""

from autogen_agentchat.agents import UserProxyAgent
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.teams import SelectorGroupChat

from app.faithful._parts import agent, refund
from app.model import get_model
from app.oracle import Approve, Ask, Call, Respond, ran


def choose(messages):
    ran("choose", after=messages[-1].source)
    return {"user": "planner", "planner": "boss"}.get(messages[-1].source)


def build_agent():
    return SelectorGroupChat(
        [agent("planner"), agent("clerk", refund), UserProxyAgent("boss")],
        get_model(),
        selector_func=choose,
        allow_repeated_speaker=True,
        termination_condition=TextMentionTermination("TERMINATE"),
    )


CONVERSATION = [
    Ask("Refund me", "Plan: pay five."),
    Respond("Go ahead", "clerk", Call("refund", {"amount": 5})),
    Approve("Paid.", "planner", "Done. TERMINATE"),
    Ask("Anything else?", "No. TERMINATE"),
]
