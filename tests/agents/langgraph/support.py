"""For the console's page: a helper, a tool for managers, and an agent whose model has no price."""

from langchain.agents import create_agent

from app import probes
from app.model import get_model

INSTRUCTIONS = "You help the customers of a shoe shop."


async def ask_warehouse(question: str) -> str:
    """Ask the warehouse's agent."""
    expert = create_agent(get_model(), tools=[track], name="warehouse")
    return (await expert.ainvoke({"messages": [question]}))["messages"][-1].text


def track(order: int) -> str:
    """Say where an order is."""
    return f"Order {order} left the depot on Monday."


def refund(amount: int) -> str:
    """Pay money back."""
    return f"Refunded {amount}."


def build_agent():
    tools = [ask_warehouse, refund, probes.export]
    return create_agent(get_model(), tools, system_prompt=INSTRUCTIONS, name="support")


def build_unpriced():
    return create_agent(get_model().model_copy(update={"model_name": "our-own"}))
