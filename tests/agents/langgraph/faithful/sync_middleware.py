"""Middleware with only sync hooks, a dynamic prompt, and the owner's context class."""

from dataclasses import dataclass

from langchain.agents import create_agent
from langchain.agents.middleware import dynamic_prompt, wrap_model_call, wrap_tool_call
from langchain.messages import ToolMessage
from langchain.tools import tool

from app.model import get_model
from app.oracle import Ask, Call, ran

SYNC = True


@dataclass
class Context:
    user: str
    level: str


CREATE_APP = {"context": lambda turn: Context(turn.user, turn.context.get("level", "beginner"))}


@dynamic_prompt
def by_level(request):
    return f"Explain to {request.runtime.context.user}, a {request.runtime.context.level}."


@wrap_model_call
def cool(request, handler):
    return handler(request.override(model_settings={"temperature": 0.25}))


@wrap_tool_call
def explain_errors(request, handler):
    try:
        return handler(request)
    except ZeroDivisionError as error:
        return ToolMessage(f"Check your input ({error}).", tool_call_id=request.tool_call["id"])


@tool
def divide(a: int, b: int) -> float:
    """Divide."""
    ran("divide", a=a, b=b)
    return a / b


@tool(return_direct=True)
def formula() -> str:
    """Show the formula."""
    return "a / b"


def build_agent():
    middleware = [by_level, cool, explain_errors]
    return create_agent(
        get_model(), [divide, formula], middleware=middleware, context_schema=Context
    )


CONVERSATION = [
    Ask("1/0?", Call("divide", {"a": 1, "b": 0}), "No.", context={"level": "professor"}),
    Ask("4/2?", Call("divide", {"a": 4, "b": 2}), "Two.", user="ben"),
    Ask("The formula?", Call("formula")),
]
