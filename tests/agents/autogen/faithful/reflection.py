"""The tutorial's team, all at module level. The count of messages goes on across a pause."""

from autogen_agentchat.agents import UserProxyAgent
from autogen_agentchat.conditions import MaxMessageTermination, TextMentionTermination
from autogen_agentchat.teams import RoundRobinGroupChat

from app.faithful._parts import agent
from app.oracle import Ask, Respond

team = RoundRobinGroupChat(
    [agent("poet"), UserProxyAgent("reader", input_func=input)],
    termination_condition=TextMentionTermination("APPROVE") | MaxMessageTermination(6),
)


def build_agent():
    return team


CONVERSATION = [
    Ask("A poem", "Verse one"),
    Respond("Shorter", "Verse two"),
    Respond("APPROVE"),
    Ask("Another", "Verse three"),
    Respond("No", "Verse four"),
    Respond("No again", "Verse five"),
]
