"""Callbacks that use the session service themselves, which has only what events have written."""

from google.adk.agents import Agent
from google.adk.events import Event, EventActions

from app.model import get_model
from app.oracle import Ask, ran


async def fetch(context, **other):
    own, service = context.session, context.get_invocation_context().session_service
    ids = {"app_name": own.app_name, "user_id": own.user_id, "session_id": own.id}
    return service, await service.get_session(**ids | other)


async def count(callback_context):
    callback_context.state["visits"] = callback_context.state.get("visits", 0) + 1
    _, fetched = await fetch(callback_context)
    _, foreign = await fetch(callback_context, session_id="another")
    ran("count", state=fetched.state, events=len(fetched.events), foreign=foreign)
    fetched.state["scribble"] = "on a copy"


async def stamp(callback_context):
    service, fetched = await fetch(callback_context)
    actions = EventActions(state_delta={"stamped": fetched.state["visits"]})
    await service.append_event(fetched, Event(author="porter", actions=actions))
    ran("stamp", state=fetched.state)


def build_agent():
    return Agent(
        name="porter",
        model=get_model(),
        instruction="Visit {visits}, after {stamped?}{scribble?}.",
        before_agent_callback=count,
        after_agent_callback=stamp,
    )


CONVERSATION = [Ask("Hello", "Come in."), Ask("Me again", "Welcome back.")]
