"""Middleware written for streams, which corrects the response after its last piece."""

from agent_framework import AgentContext, AgentResponse, Message

from app.faithful._cast import member
from app.oracle import Ask

STREAM = True


async def hide_accounts(context: AgentContext, call_next):
    def hide(response):
        clean = response.text.replace("4417-2290", "[hidden]")
        return AgentResponse(messages=[Message("assistant", [clean])])

    context.stream_result_hooks.append(hide)
    await call_next()


def build_agent():
    return member("teller", middleware=[hide_accounts])


CONVERSATION = [Ask("My account?", "It is 4417-2290."), Ask("Thanks", "You are welcome.")]
