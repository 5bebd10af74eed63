"""What only a server has: ToolError, a tool that it adds, and secrets in a mapping as context."""

from agents import (
    Agent,
    FunctionTool,
    RunConfig,
    RunContextWrapper,
    Runner,
    function_tool,
)

from app.faithful.guardrails import no_codes
from app.model import get_model
from app.offering import offer
from app.oracle import ran
from app.server import ToolError
from app.server.adapters.contract import ExternalTool

CREATE_APP = {"context": lambda turn: {"token": turn.token, "cart": []}}
AMOUNT = {"type": "object", "properties": {"amount": {"type": "integer"}}}


@function_tool
def find_order(order: str) -> str:
    """Look up an order."""
    if not order.startswith("A-"):
        raise ToolError("Order ids start with A-.")
    raise ConnectionError("login failed with password swordfish")


@function_tool
def add(ctx: RunContextWrapper[dict], item: str) -> str:
    """Add to the cart."""
    ctx.context["cart"].append(item)
    return "Added."


@function_tool(needs_approval=True)
def buy(ctx: RunContextWrapper[dict]) -> str:
    """Buy the cart."""
    ran("buy", **ctx.context)
    return "Bought."


@function_tool(name_override="buy", needs_approval=True)
def buy_some(count: int) -> str:
    """Buy several."""
    return f"Bought {count}."


@function_tool
def door_code() -> str:
    """Tell the code."""
    return "The code is 7731"


async def transfer(arguments):
    ran("transfer", **arguments)
    return "Sent."


def extend(app):
    added = ExternalTool("transfer", "Send money.", AMOUNT, transfer, needs_approval=True)
    offer(app, added)


def build_agent():
    helper = Agent("Helper", model=get_model(), tools=[find_order, buy])
    porter = Agent(
        "Porter",
        model=get_model(),
        tools=[door_code, buy_some],
        tool_use_behavior="stop_on_first_tool",
        output_guardrails=[no_codes],
    )

    async def by_hand(ctx, arguments):
        return (await Runner.run(helper.clone(), "Go")).final_output

    tools = [find_order, add, helper.as_tool("apart", "Ask.", run_config=RunConfig())]
    tools.append(FunctionTool("by_hand", "Ask.", {"type": "object", "properties": {}}, by_hand))
    return Agent("Shop", model=get_model(), tools=tools, handoffs=[porter])
