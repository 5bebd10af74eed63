"""A global agent that puts long results aside, and reads one in a later turn."""

from strands import Agent, tool
from strands.vended_plugins.context_offloader import ContextOffloader

from app.model import get_model
from app.oracle import Ask, Call


@tool
def report(year: int) -> str:
    """A long report."""
    return " ".join(f"{year}/{row}" for row in range(100))


offloader = ContextOffloader(max_result_tokens=40, preview_tokens=10)
build_agent = Agent(get_model(), tools=[report], plugins=[offloader])
READ = "retrieve_offloaded_content"
CONVERSATION = [
    Ask("Last year", Call("report", {"year": 1}, "first"), "It is long."),
    Ask("This year", Call("report", {"year": 2}, "second"), "That too."),
    Ask("Read the first", Call(READ, {"reference": "mem_1_first_0"}), "Here it is."),
]
