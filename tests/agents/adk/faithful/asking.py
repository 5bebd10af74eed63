"""Tools that ask the user: for text, for a choice, and for a confirmation that carries data."""

from google.adk.agents import Agent
from google.adk.tools import ToolContext, get_user_choice, request_input

from app.model import get_model
from app.oracle import Ask, Call, Respond, ran


def time_off(days: int, tool_context: ToolContext) -> dict:
    """Request days off."""
    if not tool_context.tool_confirmation:
        tool_context.request_confirmation(hint="How many?", payload={"days": days})
        tool_context.actions.skip_summarization = True
        return {"status": "A manager must agree."}
    ran("time_off", **tool_context.tool_confirmation.payload)
    return tool_context.tool_confirmation.payload


def build_agent():
    return Agent(name="hr", model=get_model(), tools=[time_off, get_user_choice, request_input])


CONVERSATION = [
    Ask("I need a break", Call("adk_request_input", {"message": "When?"})),
    Respond("In May", Call("get_user_choice", {"options": ["paid", "unpaid"]})),
    Respond("paid", Call("time_off", {"days": 10})),
    Respond({"days": 4}, "You have four days."),
    Ask("Thanks", "Enjoy them."),
]
