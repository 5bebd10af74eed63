"""A short window, so that the server differs from the bare framework on purpose."""

from agents import Agent

from app.model import get_model

SETTINGS = {"history_turns": 1}


def build_agent():
    return Agent("Goldfish", model=get_model())
