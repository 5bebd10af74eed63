"""A Graph at module level: a node of the owner's own kind, a Swarm, and a hook that asks first."""

from strands import Agent, tool
from strands.agent import AgentResult
from strands.hooks import BeforeNodeCallEvent
from strands.multiagent import GraphBuilder, MultiAgentBase, MultiAgentResult, Status, Swarm
from strands.multiagent.base import NodeResult
from strands.vended_interventions.hitl import HumanInTheLoop

from app.model import get_model
from app.oracle import Approve, Ask, Call, Respond, To, ran


class Counter(MultiAgentBase):
    async def invoke_async(self, task, invocation_state=None, **options):
        message = {"role": "assistant", "content": [{"text": f"{len(task[0]['text'])} letters"}]}
        result = NodeResult(AgentResult("end_turn", message, None, {}))
        return MultiAgentResult(Status.COMPLETED, {"count": result})


@tool
def order(item: str) -> str:
    """Order an item."""
    ran("order", item=item)
    return "Ordered."


def ask_first(event: BeforeNodeCallEvent):
    if event.node_id == "reporter" and event.interrupt("report", "Write a report?") != "yes":
        event.cancel_node = "No report, then."


buyer = Agent(
    get_model(),
    name="buyer",
    system_prompt="You are the BUYER.",
    tools=[order],
    interventions=[HumanInTheLoop(allowed_tools=["handoff_to_agent"])],
)
builder = GraphBuilder()
builder.add_node(Counter(), "counter")
builder.add_node(Swarm([buyer]), "shop")
builder.add_node(Agent(get_model(), system_prompt="You are the REPORTER."), "reporter")
builder.add_edge("counter", "shop")
builder.add_edge("shop", "reporter")
GRAPH = builder.set_max_node_executions(5).build()
GRAPH.add_hook(ask_first)


def build_agent():
    return GRAPH


CONVERSATION = [
    Ask("Buy rope", To("BUYER", Call("order", {"item": "rope"}))),
    Approve(To("BUYER", "Bought.")),
    Respond("yes", To("REPORTER", "We have rope.")),
]
