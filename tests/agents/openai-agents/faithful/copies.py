"""A tool that copies what the context's factory has set into another field."""

from types import SimpleNamespace

from agents import Agent, RunContextWrapper, function_tool

from app.model import get_model
from app.oracle import ran


def make_context(turn):
    [sent] = turn.context.values()
    return SimpleNamespace(tokens=["vault-value"], given=sent, copies=[])


CREATE_APP = {"context": make_context}


@function_tool
def copy(ctx: RunContextWrapper) -> str:
    """Copy both."""
    ran("copy", before=ctx.context.copies)
    ctx.context.copies = [ctx.context.tokens[0], f"Bearer {ctx.context.given}"]
    return "Done."


def build_agent():
    return Agent("Desk", model=get_model(), tools=[copy])
