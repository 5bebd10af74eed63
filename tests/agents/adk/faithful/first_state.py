"""An agent that needs its session to be created with a state."""

from google.adk.agents import Agent
from google.adk.tools import FunctionTool

from app.model import get_model
from app.oracle import Ask, Call, ran

START = {"basket": [], "shop": "Corner"}


def add(item: str, tool_context) -> str:
    """Put an item into the basket."""
    (basket := tool_context.state["basket"]).append(item)
    tool_context.state["basket"] = basket
    ran("add", basket=basket)
    return "Added."


def pay(tool_context) -> str:
    """Pay for the basket."""
    ran("pay", shop=tool_context.state["shop"])
    return "Paid."


def build_agent():
    instruction = "At {shop} with {basket}{temp:code?}."
    tools = [add, FunctionTool(pay, require_confirmation=True)]
    return Agent(name="grocer", model=get_model(), instruction=instruction, tools=tools)


CREATE_APP = {"context": lambda turn: START | turn.context}
CONVERSATION = [
    Ask("Figs", Call("add", {"item": "figs"}), "Figs it is."),
    Ask("Rye", Call("add", {"item": "rye"}), "Rye it is.", user="ben"),
    Ask("Tea", Call("add", {"item": "tea"}), "Tea too."),
]
