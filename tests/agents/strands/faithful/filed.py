"""An agent that keeps its one conversation in files."""

from strands import Agent, ToolContext, tool
from strands.session import FileSessionManager

from app.model import get_model
from app.oracle import Ask, Call


@tool(context=True)
def spend(tool_context: ToolContext) -> int:
    """Spend a credit, and tell how many are left."""
    tool_context.agent.state.set("credits", left := tool_context.agent.state.get("credits") - 1)
    return left


def build_agent():
    files = FileSessionManager("only", "filed")
    return Agent(get_model(), tools=[spend], state={"credits": 3}, session_manager=files)


def extend(app):
    @app.post("/own")
    async def own():
        await (agent := build_agent()).invoke_async("A private word")
        return len(agent.messages)


CONVERSATION = [Ask("One", Call("spend", {}), "Two left."), Ask("More", Call("spend", {}), "One.")]
