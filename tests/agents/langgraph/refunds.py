from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.types import interrupt

from app import probes, refunding
from app.model import get_model


async def haggle(path: str) -> str:
    """Ask the user how much."""
    return await refunding.refund(path, interrupt("How much?"))


def build_agent():
    inner = create_agent(get_model(), tools=[refunding.refund])

    async def helper(input: str) -> str:
        """Helps."""
        return (await inner.ainvoke({"messages": [("user", input)]}))["messages"][-1].text

    return create_agent(
        get_model(),
        tools=[refunding.refund, probes.spend, haggle, helper],
        middleware=[HumanInTheLoopMiddleware({"spend": True})],
    )
