"""Middleware that tries a call again, and ends the run at a tool's result."""

from agent_framework import FunctionInvocationContext, MiddlewareTermination

from app.faithful._cast import member, refund, today


async def twice(context: FunctionInvocationContext, call_next):
    await call_next()
    if context.function.name == "today":
        raise MiddlewareTermination
    await call_next()


def build_agent():
    return member("clerk", tools=[refund, today], middleware=[twice])
