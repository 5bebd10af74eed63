"""A Graph with a loop, a structured verdict that edges read, parallel nodes and a gated tool."""

from pydantic import BaseModel
from strands import Agent, tool
from strands.multiagent import GraphBuilder
from strands.vended_interventions.hitl import HumanInTheLoop

from app.model import get_model
from app.oracle import Answers, Approve, Ask, Call, Deny, To, ran

SETTINGS = {"history_turns": 2}


class Verdict(BaseModel):
    good: bool


@tool
def publish(place: str) -> str:
    """Publish the text."""
    ran("publish", place=place)
    return f"Published in {place}."


def is_good(state):
    return "critic" in state.results and state.results["critic"].result.structured_output.good


def member(role, **options):
    return Agent(model=get_model(), system_prompt=f"You are the {role}.", **options)


def build_agent():
    graph = GraphBuilder()
    graph.add_node(member("WRITER"), "writer")
    graph.add_node(member("CRITIC", structured_output_model=Verdict), "critic")
    graph.add_node(member("CLERK"), "clerk")
    graph.add_edge("writer", "critic")
    graph.add_edge("critic", "writer", condition=lambda state: not is_good(state))
    for name in "printer", "poster":
        graph.add_node(
            member(name.upper(), tools=[publish], interventions=[HumanInTheLoop()]), name
        )
        graph.add_edge("critic", name, condition=is_good)
        graph.add_edge(name, "clerk")
    return graph.set_entry_point("writer").set_max_node_executions(9).build()


CONVERSATION = [
    Ask(
        "Announce the fair",
        To("WRITER", "Fair.", "Come to the fair!"),
        To("CRITIC", Call("Verdict", {"good": False}), Call("Verdict", {"good": True})),
        To("PRINTER", Call("publish", {"place": "paper"})),
        To("POSTER", Call("publish", {"place": "web"})),
    ),
    Answers(
        {"paper": Approve(), "web": Deny()},
        To("PRINTER", "Printed."),
        To("POSTER", "Not posted."),
        To("CLERK", "It is in the paper."),
    ),
    Ask(
        "And the race",
        To("WRITER", "Run!"),
        To("CRITIC", Call("Verdict", {"good": True})),
        To("PRINTER", "No room."),
        To("POSTER", Call("publish", {"place": "web"})),
    ),
    Approve(To("POSTER", "Posted."), To("CLERK", "It is on the web.")),
]
