"""The one agent that every server runs."""

from typing import Any

from langchain.agents import create_agent
from langchain.tools import tool
from langchain_openai import ChatOpenAI


@tool
async def order_status(order: str) -> str:
    """Say where an order is."""
    return f"{order} is on its way."


def build_agent() -> Any:
    model = ChatOpenAI(model="scripted", use_responses_api=False, stream_usage=True)
    return create_agent(model, [order_status], system_prompt="You are a helpful assistant.")
