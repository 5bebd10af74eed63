"""A pipeline with gated tools in each kind of group. The files `nested_*` put it in other places."""

from google.adk.agents import Agent, LoopAgent, ParallelAgent, SequentialAgent
from google.adk.tools import FunctionTool

from app.model import get_model
from app.oracle import ran


def pay(who: str) -> str:
    """Pay someone."""
    ran("pay", who=who)
    return "Paid."


def agent(name, **options):
    tools = [FunctionTool(pay, require_confirmation=True)]
    return Agent(name=name, model=get_model(), instruction=f"<{name}>", tools=tools, **options)


def front(**options):
    return agent("front", sub_agents=[pipeline()], **options)


def pipeline():
    loop = LoopAgent(name="loop", max_iterations=2, sub_agents=[agent("c"), agent("d")])
    both = ParallelAgent(name="both", sub_agents=[agent("e"), agent("f")])
    return SequentialAgent(
        name="steps", sub_agents=[agent("a"), agent("b"), loop, both, agent("z")]
    )


build_agent = front
