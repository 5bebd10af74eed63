"""With `store`, the framework chains responses by itself."""

from agent_framework import Agent
from agent_framework.openai import OpenAIChatClient

from app.tools import add_note, clear_notes, list_notes, whoami


def build_agent():
    return Agent(
        client=OpenAIChatClient(model="gpt-5-mini"),
        default_options={"store": True},
        tools=[add_note, list_notes, clear_notes, whoami],
    )
