"""The starter, with hooks that hide an account number and refuse a forbidden answer."""

from strands import Agent, tool
from strands.hooks import AfterModelCallEvent, AfterToolCallEvent
from strands.vended_interventions.hitl import HumanInTheLoop

from app.model import get_model
from app.server import GuardrailError
from app.tools import add_note, clear_notes, list_notes, whoami

NUMBER = "4417-2290-8831"


@tool
def lookup() -> str:
    """Look up the account."""
    return f"Account {NUMBER}"


def hide(blocks):
    for block in blocks:
        if "text" in block:
            block["text"] = block["text"].replace(NUMBER, "[hidden]")


def check_text(event: AfterModelCallEvent):
    if response := event.stop_response:
        hide(response.message["content"])
        if response.stop_reason == "end_turn" and "forbidden" in str(response.message["content"]):
            raise GuardrailError


def check_result(event: AfterToolCallEvent):
    hide(event.result["content"])


def build_agent():
    return Agent(
        model=get_model(),
        tools=[add_note, list_notes, clear_notes, whoami, lookup],
        interventions=[HumanInTheLoop(allowed_tools=["*", "!clear_notes"])],
        hooks=[check_text, check_result],
    )
