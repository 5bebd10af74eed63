"""A team in a team, with a tool that needs approval and a condition made at module level."""

from autogen_agentchat.conditions import FunctionCallTermination, MaxMessageTermination
from autogen_agentchat.teams import RoundRobinGroupChat

from app.faithful._parts import agent, look_up, refund
from app.oracle import Approve, Ask, Call, Deny, To

ENOUGH = MaxMessageTermination(4)


def build_agent():
    desk = RoundRobinGroupChat(
        [agent("greeter"), agent("clerk", look_up, refund)],
        termination_condition=FunctionCallTermination("look_up"),
    )
    return RoundRobinGroupChat([desk, agent("auditor")], termination_condition=ENOUGH)


CONVERSATION = [
    Ask(
        "Refund me",
        To("GREETER", "Welcome."),
        To("CLERK", Call("look_up", {"order": "A"}), Call("refund", {"amount": 5})),
    ),
    Approve(To("CLERK", "Paid."), To("AUDITOR", "In order.")),
    Ask("Again", To("GREETER", "Hello again."), To("CLERK", Call("refund", {"amount": 7}))),
    Deny(To("CLERK", Call("look_up", {"order": "B"}), "Refused."), To("AUDITOR", "Right.")),
]
