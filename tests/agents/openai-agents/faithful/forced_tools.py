"""A forced tool call, tools that end the run, an approval that depends on the arguments, and a
tool's own error text."""

from agents import Agent, ModelSettings, StopAtTools, function_tool
from pydantic import BaseModel

from app.model import get_model
from app.oracle import Approve, Ask, Call, ran


class Quote(BaseModel):
    price: int


async def is_large(ctx, arguments, call_id):
    return arguments["count"] > 10


@function_tool(needs_approval=is_large)
def quote(count: int) -> Quote:
    """Price an order."""
    ran("quote", count=count)
    return Quote(price=count * 3)


@function_tool(failure_error_function=lambda ctx, error: f"Try later: {error}")
def stock() -> str:
    """Count the stock."""
    raise TimeoutError("the warehouse is closed")


def build_agent():
    return Agent(
        "Sales",
        model=get_model(),
        model_settings=ModelSettings(tool_choice="required", temperature=0.2),
        tools=[quote, stock],
        tool_use_behavior=StopAtTools(stop_at_tool_names=["quote"]),
    )


CONVERSATION = [
    Ask("Two, please", Call("quote", {"count": 2})),
    Ask("Any left?", Call("stock"), "I cannot tell."),
    Ask("Fifty, then", Call("quote", {"count": 50})),
    Approve(),
    Ask("And one", Call("quote", {"count": 1})),
]
