"""Kinds of agent on which a project's own tests must pass unchanged."""

from agents import Agent, function_tool

from app.model import get_model
from app.ticket import Ticket, today

filer = Agent("Filer", model=get_model(), tools=[function_tool(today)], output_type=Ticket)
AGENTS = {"structured": filer, "team": Agent("Triage", model=get_model(), handoffs=[filer])}
