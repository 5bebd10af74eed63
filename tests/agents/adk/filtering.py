"""The starter, with callbacks that hide an account number and refuse a word."""

from google.adk.agents import Agent
from google.adk.models import LlmResponse
from google.adk.tools import FunctionTool

from app.model import get_model
from app.tools import add_note, clear_notes, list_notes, whoami

NUMBER = "4417-2290-8831"


def lookup() -> str:
    """Look up the user's account."""
    return f"Account {NUMBER}"


def check_reply(callback_context, llm_response):
    for part in llm_response.content.parts if llm_response.content else ():
        if part.text and "forbidden" in part.text:
            return LlmResponse(error_code="SAFETY")
        if part.text:
            part.text = part.text.replace(NUMBER, "[hidden]")
    return None


def check_result(tool, args, tool_context, tool_response):
    if isinstance(tool_response, str):
        return {"result": tool_response.replace(NUMBER, "[hidden]")}
    return None


def build_agent():
    gated = FunctionTool(clear_notes, require_confirmation=True)
    return Agent(
        name="assistant",
        model=get_model(),
        instruction="You are a helpful assistant.",
        tools=[add_note, list_notes, gated, whoami, lookup],
        after_model_callback=check_reply,
        after_tool_callback=check_result,
    )
