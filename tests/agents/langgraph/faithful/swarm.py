"""Two agents that hand the conversation to each other. The last one keeps it."""

from langchain.agents import create_agent
from langgraph_swarm import create_handoff_tool, create_swarm

from app.model import get_model
from app.oracle import Ask, Call, To

REQUIRES = ["langgraph-swarm"]


def member(name, other):
    handoff = create_handoff_tool(agent_name=other)
    return create_agent(get_model(), [handoff], system_prompt=f"You are {name.upper()}.", name=name)


def build_agent():
    team = [member("sales", "support"), member("support", "sales")]
    return create_swarm(team, default_active_agent="sales").compile()


CONVERSATION = [
    Ask("It broke", To("SALES", Call("transfer_to_support")), To("SUPPORT", "Restart it.")),
    Ask("Still broken", To("SUPPORT", "Then send it in.")),
    Ask("A price?", To("SALES", "Ten."), user="ben"),
]
