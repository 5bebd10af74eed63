"""Tools that raise: the owner's, one inside a helper's hook, and those of strands-agents-tools."""

from strands import Agent, tool
from strands.hooks import BeforeInvocationEvent
from strands_tools.current_time import current_time
from strands_tools.file_read import create_document_block

from app.model import get_model
from app.oracle import Ask, Call

REQUIRES = ["strands-agents-tools~=0.8.12"]


@tool
def book(day: str) -> str:
    """Book the room for a day."""
    if len(day.split("-")) != 3:
        raise ValueError("Write the day as YYYY-MM-DD.")
    return "Booked."


@tool
def read_plan() -> str:
    """Fail in the package, which quotes an error of the system."""
    return str(create_document_block("secret-plan.pdf"))


def want_a_room(event: BeforeInvocationEvent):
    raise ValueError("Name the room.")


def build_agent():
    porter = Agent(get_model(), hooks=[want_a_room]).as_tool(name="porter")
    return Agent(get_model(), tools=[book, current_time, read_plan, porter])


CONVERSATION = [
    Ask("Book it", Call("book", {"day": "Monday"}), Call("book", {"day": "2031-05-05"}), "Done."),
    Ask("The time?", Call("current_time", {"timezone": "Atlantis"}), "I cannot tell."),
]
