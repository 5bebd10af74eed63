"""A supervisor that hands work to two agents, one of which needs approval."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph_supervisor import create_handoff_tool, create_supervisor

from app.model import get_model
from app.oracle import Approve, Ask, Call, To, ran

REQUIRES = ["langgraph-supervisor"]


def book(city: str) -> str:
    """Book a flight."""
    ran("book", city=city)
    return f"Booked {city}."


def build_agent():
    model, gate = get_model(), HumanInTheLoopMiddleware({"book": True})
    team = [
        create_agent(
            model, [book], system_prompt="You are the PILOT.", middleware=[gate], name="pilot"
        ),
        create_agent(model, system_prompt="You are the GUIDE.", name="guide"),
    ]
    # The tools that it would make itself come in the order of a set.
    tools = [create_handoff_tool(agent_name=member.name) for member in team]
    return create_supervisor(team, model=model, tools=tools, prompt="You are the BOSS.").compile()


CONVERSATION = [
    Ask(
        "What to see?",
        To("BOSS", Call("transfer_to_guide"), "See the tower."),
        To("GUIDE", "A tower."),
    ),
    Ask(
        "Fly me", To("BOSS", Call("transfer_to_pilot")), To("PILOT", Call("book", {"city": "Pisa"}))
    ),
    Approve(To("PILOT", "Booked."), To("BOSS", "You fly to Pisa.")),
    Ask("Hello", "Hello.", user="ben"),
]
