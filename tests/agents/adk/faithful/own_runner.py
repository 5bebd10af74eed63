"""A tool that asks another agent through a Runner and a memory service made at module level."""

from uuid import uuid4

from google.adk import Agent, Event
from google.adk.memory import InMemoryMemoryService
from google.adk.runners import InMemoryRunner
from google.genai.types import Content, Part

from app.model import get_model
from app.server import current_turn

RUNNER = InMemoryRunner(Agent(name="adviser", model=get_model(), instruction="{user:last?}"))
RUNNER.auto_create_session = True
MEMORY = InMemoryMemoryService()


async def consult(how: str, text: str) -> str:
    """Ask the adviser."""
    if how == "memory":
        found = await MEMORY.search_memory(app_name="app", user_id="all", query=text)
        events = [Event(author="user", message=text)]
        await MEMORY.add_events_to_memory(app_name="app", user_id="all", events=events)
        return str(found)
    events = RUNNER.run_async(
        user_id=current_turn().user if how == "by_user" else how,
        session_id="main" if how in ("session", "by_user") else uuid4().hex,
        new_message=Content(role="user", parts=[Part(text=text)]),
        state_delta={"user:last": text} if how == "user_key" else None,
    )
    return "".join([event.content.parts[0].text async for event in events if event.content])


def build_agent():
    return Agent(name="asker", model=get_model(), tools=[consult])
