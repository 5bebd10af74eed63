from strands import Agent, ToolContext, tool
from strands.vended_interventions.hitl import HumanInTheLoop

from app import probes, refunding
from app.model import get_model

REFUND = tool(refunding.refund)


@tool(context=True)
async def haggle(path: str, tool_context: ToolContext) -> str:
    """Ask the user how much."""
    return await refunding.refund(path, tool_context.interrupt("amount", "How much?"))


def build_agent():
    helper = Agent(name="helper", description="Helps.", model=get_model(), tools=[REFUND])
    return Agent(
        model=get_model(),
        tools=[REFUND, tool(probes.spend), haggle, helper.as_tool()],
        interventions=[HumanInTheLoop(allowed_tools=["*", "!spend"])],
    )
