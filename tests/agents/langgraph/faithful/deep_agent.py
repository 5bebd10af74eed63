"""A deep agent with scratch files in graph state, and a subagent whose tool needs approval."""

from deepagents import create_deep_agent

from app.model import get_model
from app.oracle import Approve, Ask, Call, To, ran

REQUIRES = ["deepagents"]


def buy(tins: int) -> str:
    """Buy paint."""
    ran("buy", tins=tins)
    return f"Bought {tins}."


def build_agent():
    buyer = {
        "name": "buyer",
        "description": "Buys things.",
        "system_prompt": "You are the BUYER.",
        "tools": [buy],
        "interrupt_on": {"buy": True},
    }
    return create_deep_agent(get_model(), system_prompt="Keep plans in files.", subagents=[buyer])


CONVERSATION = [
    Ask("Draft a plan", Call("write_file", {"file_path": "/plan.md", "content": "Paint"}), "Done."),
    Ask("Read it", Call("read_file", {"file_path": "/plan.md"}), "Paint."),
    Ask("Read it", Call("read_file", {"file_path": "/plan.md"}), "No plan.", user="ben"),
    Ask(
        "Get paint",
        Call("task", {"description": "Buy paint", "subagent_type": "buyer"}),
        To("BUYER", Call("buy", {"tins": 9})),
    ),
    Approve(To("BUYER", "I bought two."), "We have paint.", arguments={"tins": 2}),
    Ask("Read it again", Call("read_file", {"file_path": "/plan.md"}), "Still paint."),
]
