"""Agents as tools, made at module level: gated, with typed input, streamed, and run by hand."""

import asyncio

from agents import Agent, Runner, function_tool
from pydantic import BaseModel

from app.model import get_model
from app.oracle import Approve, Ask, Call, Deny, To, ran


class Job(BaseModel):
    text: str
    language: str


@function_tool(needs_approval=True)
def publish(text: str) -> str:
    """Publish a text."""
    ran("publish", text=text)
    return "Published."


translator = Agent("Translator", instructions="You are the TRANSLATOR.", model=get_model())
editor = Agent("Editor", instructions="You are the EDITOR.", model=get_model(), tools=[publish])


@function_tool
async def best_of_two(text: str) -> str:
    """Translate twice."""
    results = await asyncio.gather(Runner.run(translator, text), Runner.run(translator, text))
    return " or ".join(sorted(result.final_output for result in results))


async def shout(result):
    return result.final_output.upper()


def build_agent():
    tools = [
        translator.as_tool("translate", "Translate.", shout, parameters=Job),
        translator.as_tool("dictate", "Translate aloud.", on_stream=lambda event: None),
        editor.as_tool("edit", "Edit and publish.", needs_approval=True),
        best_of_two,
    ]
    return Agent("Desk", instructions="You are the DESK.", model=get_model(), tools=tools)


CONVERSATION = [
    Ask("Cat?", Call("translate", {"text": "cat", "language": "fr"}), "chat", "It is CHAT."),
    Ask("Dog?", Call("dictate", {"input": "dog"}), "chien", "It is chien.", user="ben"),
    Ask("Car?", Call("best_of_two", {"text": "car"}), To("TRANSLATOR", "auto", "voiture"), "Both."),
]
CONVERSATION_GATED = [
    Ask("Publish it", Call("edit", {"input": "Draft"})),
    Approve(Call("publish", {"text": "One"})),
    Approve(Call("publish", {"text": "Two"})),
    Deny("Only one is out.", "One is out.", reason="One is enough"),
    Ask("Thanks", "You are welcome."),
]
