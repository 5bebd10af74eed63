"""Kinds of agent on which a project's own tests must pass unchanged."""

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.teams import RoundRobinGroupChat, SelectorGroupChat

from app.model import get_model
from app.ticket import Ticket


def members():
    return [AssistantAgent(name, get_model()) for name in ("writer", "critic")]


AGENTS = {
    "structured": lambda: AssistantAgent("filer", get_model(), output_content_type=Ticket),
    "selector": lambda: SelectorGroupChat(members(), get_model(), max_turns=2),
    "until_approved": lambda: RoundRobinGroupChat(
        members(), termination_condition=TextMentionTermination("APPROVE"), max_turns=4
    ),
}
