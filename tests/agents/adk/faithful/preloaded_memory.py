"""Memories put into each request, with no call of the model's."""

from google.adk.agents import Agent
from google.adk.tools import preload_memory

from app.model import get_model
from app.oracle import Ask

IGNORE = [r"\d{4}-\d\d-\d\dT[\d:.]+"]


async def memorise(callback_context):
    await callback_context.add_session_to_memory()


def build_agent():
    return Agent(
        name="friend", model=get_model(), tools=[preload_memory], after_agent_callback=memorise
    )


CONVERSATION = [
    Ask("Walnuts make me ill", "Noted."),
    Ask("Any walnuts here?", "None.", session="second"),
    Ask("Any walnuts here?", "Plenty.", user="ben"),
]
