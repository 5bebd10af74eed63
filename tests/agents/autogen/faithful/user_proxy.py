"""A team in which the user is a member."""

from autogen_agentchat.agents import AssistantAgent, UserProxyAgent
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.teams import RoundRobinGroupChat

from app.model import get_model
from app.oracle import Ask, Respond


def build_agent():
    host = AssistantAgent("host", get_model(), system_message="When all is set, say BOOKED.")
    booked = TextMentionTermination("BOOKED", sources=["host"])
    return RoundRobinGroupChat([host, UserProxyAgent("guest")], termination_condition=booked)


CONVERSATION = [
    Ask("Book a table", "Which day?"),
    Ask("A table for two", "BOOKED at once", user="ben"),
    Respond("Thursday", "What time?"),
    Respond("Eight", "BOOKED for that day"),
    Ask("And a taxi"),
    Respond("At seven", "BOOKED too"),
]
