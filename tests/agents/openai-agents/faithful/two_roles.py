"""One agent that is served by itself, and is also another's helper."""

from agents import Agent

from app.model import get_model

EXPERT = Agent("expert", instructions="You are the EXPERT.", model=get_model())
DESK = Agent("desk", model=get_model(), tools=[EXPERT.as_tool("consult", "Ask the expert.")])
build_agent = {"desk": DESK, "expert": EXPERT}
