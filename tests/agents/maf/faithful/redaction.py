"""Middleware of all three kinds, written for `await agent.run()`."""

import re

from agent_framework import (
    AgentContext,
    AgentResponse,
    ChatMiddleware,
    FunctionInvocationContext,
    Message,
    MiddlewareFailure,
    MiddlewareTermination,
)

from app.faithful._cast import member
from app.oracle import Ask, Call, ran


def hide(context, pattern):
    for message in context.result.messages:
        for content in message.contents:
            if content.type == "text":
                content.text = re.sub(pattern, "[hidden]", content.text)


async def hide_accounts(context: AgentContext, call_next):
    await call_next()
    hide(context, r"\d{4}-\d{4}")


class HideNames(ChatMiddleware):
    async def process(self, context, call_next):
        await call_next()
        if not context.stream:
            hide(context, "Mallory")


async def guard(context: AgentContext, call_next):
    if "password" in context.messages[-1].text:
        context.result = AgentResponse(messages=[Message("assistant", ["I will not say."])])
        raise MiddlewareTermination
    if "homework" in context.messages[-1].text:
        raise MiddlewareTermination("no homework")
    await call_next()


async def police(context: FunctionInvocationContext, call_next):
    if context.arguments["name"] == "root":
        raise MiddlewareFailure("root is secret")
    await call_next()
    context.result = "Found one."


def find(name: str) -> str:
    """Find an account."""
    ran("find", name=name)
    return "9999-9999"


def build_agent():
    return member("teller", tools=[find], middleware=[guard, hide_accounts, HideNames(), police])


CONVERSATION = [
    Ask("My account?", Call("find", {"name": "ana"}), "Mallory has 4417-2290."),
    Ask("My password?"),
    Ask("The admin's?", Call("find", {"name": "root"}), fails="guardrail_tripped"),
    Ask("Thanks", "You are welcome."),
]
