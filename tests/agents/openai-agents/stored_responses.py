"""Chaining is an argument of Runner, which the server calls, so an owner can only set `store`."""

from agents import Agent, ModelSettings, OpenAIResponsesModel
from openai import AsyncOpenAI

from app.tools import add_note, clear_notes, list_notes, whoami


def build_agent():
    return Agent(
        name="Assistant",
        model=OpenAIResponsesModel("gpt-5-mini", AsyncOpenAI()),
        model_settings=ModelSettings(store=True),
        tools=[add_note, list_notes, clear_notes, whoami],
    )
