"""A writer and an editor in a Graph."""

from strands import Agent
from strands.multiagent import GraphBuilder

from app.model import get_model
from app.oracle import Ask, To


def build_agent():
    graph = GraphBuilder()
    graph.add_node(Agent(model=get_model(), system_prompt="You are the WRITER."), "writer")
    graph.add_node(Agent(model=get_model(), system_prompt="You are the EDITOR."), "editor")
    graph.add_edge("writer", "editor")
    graph.set_entry_point("writer")
    graph.set_max_node_executions(4)
    return graph.build()


CONVERSATION = [
    Ask("A slogan for lanterns", To("WRITER", "Rough draft"), To("EDITOR", "Final wording")),
    Ask("Shorter", To("WRITER", "Rough"), To("EDITOR", "Final")),
    Ask("A slogan for boats", To("WRITER", "Afloat"), To("EDITOR", "Afloat!"), user="ben"),
]
