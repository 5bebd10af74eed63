"""A Swarm with Strands' default limits, or with those that the request's context sets."""

from strands import Agent
from strands.multiagent import Swarm

from app.model import get_model
from app.server import current_turn


def build_agent():
    try:
        limits = current_turn().context
    except RuntimeError:  # at start-up
        limits = {}
    return Swarm([Agent(get_model(), name=name) for name in ("ping", "pong")], **limits)
