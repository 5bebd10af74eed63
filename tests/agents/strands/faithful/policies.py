"""`invocation_state`, examples in a constant, a window, and hooks that fix arguments and retry."""

from strands import Agent, ToolContext, tool
from strands.agent.conversation_manager import SlidingWindowConversationManager
from strands.hooks import AfterToolCallEvent, BeforeToolCallEvent
from strands.vended_interventions.hitl import HumanInTheLoop

from app.model import get_model
from app.oracle import Approve, Ask, Call, ran

CREATE_APP = {"context": lambda turn: {"customer": turn.user}}
EXAMPLES = [
    {"role": "user", "content": [{"text": "Hi"}]},
    {"role": "assistant", "content": [{"text": "Ahoy"}]},
]


@tool(context=True)
def refund(amount: int, tool_context: ToolContext) -> str:
    """Pay an amount back."""
    ran("refund", amount=amount, to=tool_context.invocation_state["customer"])
    return f"Refunded {amount}."


@tool(context=True)
def stock(tool_context: ToolContext) -> dict:
    """Count the stock, which works at the second try."""
    tries = (tool_context.agent.state.get("tries") or 0) + 1
    tool_context.agent.state.set("tries", tries)
    ran("stock", tries=tries)
    return {"status": "error" if tries % 2 else "success", "content": [{"text": f"Try {tries}"}]}


def cap(event: BeforeToolCallEvent):
    if event.tool_use["name"] == "refund":
        event.tool_use["input"]["amount"] = min(event.tool_use["input"]["amount"], 100)


def retry(event: AfterToolCallEvent):
    event.retry = event.tool_use["name"] == "stock" and event.result["status"] == "error"
    if event.result["content"] == [{"text": "Refunded 13."}]:  # as if it had failed
        event.retry = True


def build_agent():
    return Agent(
        get_model(),
        messages=list(EXAMPLES),
        tools=[refund, stock],
        hooks=[cap, retry],
        interventions=[HumanInTheLoop(allowed_tools=["stock"])],
        conversation_manager=SlidingWindowConversationManager(window_size=6),
    )


CONVERSATION = [
    Ask("Refund 500", Call("refund", {"amount": 500})),
    Approve("You have 100 back."),
    Ask("Any left?", Call("stock"), "Some."),
    Ask("Thanks", "You are welcome."),
    Ask("Refund 5", Call("refund", {"amount": 5}), user="ben"),
    Approve("Done.", user="ben"),
]
