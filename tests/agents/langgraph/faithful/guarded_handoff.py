"""The swarm, stopped before its second member takes over."""

from langgraph_swarm import create_swarm

from app.faithful.swarm import member
from app.oracle import Approve, Ask, Call, To


def build_agent():
    team = [member("sales", "support"), member("support", "sales")]
    return create_swarm(team, default_active_agent="sales").compile(interrupt_before=["support"])


CONVERSATION = [
    Ask("It broke", To("SALES", Call("transfer_to_support"))),
    Approve(To("SUPPORT", "Restart it.")),
]
