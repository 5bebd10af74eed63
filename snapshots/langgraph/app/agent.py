"""Your agent: any compiled graph with `messages`. The server builds it once, for all sessions."""

from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.graph.state import CompiledStateGraph

from app.model import get_model
from app.tools import State, add_note, clear_notes, list_notes, whoami


def build_agent() -> CompiledStateGraph[Any, Any, Any, Any]:
    return create_agent(
        get_model(),
        system_prompt="You are a helpful assistant. You can keep notes for the user.",
        tools=[add_note, list_notes, clear_notes, whoami],
        middleware=[HumanInTheLoopMiddleware({"clear_notes": True}, interrupt_mode="per_call")],
        state_schema=State,
    )
