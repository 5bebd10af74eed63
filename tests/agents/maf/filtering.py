"""The starter's tools and gate, with middleware that hides a number and refuses a word."""

from agent_framework import Agent, AgentContext, FunctionInvocationContext, MiddlewareFailure

from app.model import get_model
from app.tools import add_note, clear_notes, list_notes, whoami

NUMBER = "4417-2290-8831"


def lookup() -> str:
    """Look up the account."""
    return f"Account {NUMBER}"


def hide(contents):
    for content in contents:
        if content.type == "text":
            content.text = content.text.replace(NUMBER, "[hidden]")


async def hide_in_text(context: AgentContext, call_next):
    await call_next()
    if "forbidden" in context.result.text:
        raise MiddlewareFailure(f"It said: {context.result.text}")
    for message in context.result.messages:
        hide(message.contents)


async def hide_in_results(context: FunctionInvocationContext, call_next):
    await call_next()
    hide(context.result)


def build_agent():
    return Agent(
        client=get_model(),
        instructions="You are under test.",
        tools=[add_note, list_notes, clear_notes, whoami, lookup],
        middleware=[hide_in_text, hide_in_results],
    )
