"""A filter that goes over the whole exchange once the agent has ended."""

import json

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, after_agent, before_model
from langchain.messages import RemoveMessage
from langchain.tools import ToolRuntime
from langgraph.types import interrupt

from app.model import get_model

ACCOUNT = "4417-2290-8831"


def lookup(runtime: ToolRuntime, hint: str = "") -> str:
    """Find the account."""
    runtime.stream_writer(ACCOUNT)
    runtime.emit_output_delta(ACCOUNT)
    return f"Account {ACCOUNT}"


def pay() -> str:
    """Pay."""
    return f"Paid from {ACCOUNT}"


def scrub(messages):
    if "wipe" in messages[-1].text:
        return {"messages": [RemoveMessage(message.id) for message in messages[-2:]]}
    dumps = (message.model_dump_json().replace(ACCOUNT, "[hidden]") for message in messages)
    return {"messages": [type(m)(**json.loads(d)) for m, d in zip(messages, dumps, strict=True)]}


@after_agent
def hide(state, runtime):
    return scrub(state["messages"])


@after_agent
def ask_last(state, runtime):
    if "Finally?" in state["messages"][-1].text:
        interrupt("Well?")


@before_model
def ask_first(state, runtime):
    if state["messages"][-1].type == "tool" and "Sure?" in state["messages"][-2].text:
        interrupt("Sure?")


def agent(*middleware):
    gate = HumanInTheLoopMiddleware({"pay": True}, interrupt_mode="per_call")
    return create_agent(get_model(), [lookup, pay], middleware=[gate, *middleware])


def build_agent():
    return agent(ask_first, ask_last, hide)
