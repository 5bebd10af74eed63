"""For the chat page: tools that wait for their user or a manager, ask, and give files."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.types import interrupt

from app import probes
from app.model import get_model


def wrap() -> str:
    """Wrap a gift, if the user wants that."""
    return f"wrap={interrupt('Wrap it?')!r}"


def refund(amount: int) -> str:
    """Pay money back."""
    return f"Refunded {amount}."


def build_agent():
    gate = HumanInTheLoopMiddleware({"spend": True}, interrupt_mode="per_call")
    tools = [*probes.PLAIN, probes.spend, wrap, refund]
    return create_agent(get_model(), tools, middleware=[gate])
