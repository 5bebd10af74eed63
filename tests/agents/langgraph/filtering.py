"""The starter, with middleware that hides account numbers and refuses a word."""

from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    PIIMiddleware,
    after_model,
    wrap_tool_call,
)

from app.model import get_model
from app.tools import State, add_note, clear_notes, list_notes, whoami

ACCOUNT = "4417-2290-8831"


def lookup() -> str:
    """Find the user's account."""
    return f"Account {ACCOUNT}"


def hidden(message):
    is_clean = ACCOUNT not in message.text
    text = message.text.replace(ACCOUNT, "[hidden]")
    return message if is_clean else message.model_copy(update={"content": text})


@after_model
def hide_in_text(state, runtime):
    return {"messages": [hidden(state["messages"][-1])]}


@wrap_tool_call
async def hide_in_results(request, handler):
    result = await handler(request)
    return hidden(result) if hasattr(result, "text") else result


def build_agent():
    guardrail = PIIMiddleware(
        "word", detector="forbidden", strategy="block", apply_to_input=False, apply_to_output=True
    )
    gate = HumanInTheLoopMiddleware({"clear_notes": True}, interrupt_mode="per_call")
    return create_agent(
        get_model(),
        tools=[add_note, list_notes, clear_notes, whoami, lookup],
        middleware=[gate, hide_in_text, hide_in_results, guardrail],
        state_schema=State,
    )
