"""Chat middleware adds a message for the history, and agent middleware keeps it from the user."""

from agent_framework import Message, agent_middleware, chat_middleware

from app.faithful._cast import member
from app.oracle import Ask, Call

NOTE = "Checked against the handbook."


@chat_middleware
async def annotate(context, call_next):
    await call_next()
    if context.result.text:
        context.result.messages.append(Message("assistant", [NOTE]))


@agent_middleware
async def hide(context, call_next):
    await call_next()
    context.result.messages = [each for each in context.result.messages if each.text != NOTE]


def build_agent():
    return member("clerk", middleware=[hide, annotate])


CONVERSATION = [Ask("Which day?", Call("today"), "Monday."), Ask("Thanks", "You are welcome.")]
