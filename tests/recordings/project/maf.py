from agent_framework import (
    Agent,
    FunctionInvocationContext,
    Message,
    WorkflowBuilder,
    WorkflowContext,
    executor,
    tool,
)

from app import kit
from app.model import get_model
from app.server import ToolError


@tool
async def keep(label: str, ctx: FunctionInvocationContext) -> str:
    """Write to the session's state."""
    kit.RUNS.append(label)
    ctx.session.state.setdefault("kept", []).append(label)
    return str(ctx.session.state["kept"]) + ctx.kwargs["context"].add(label)


def agent(role, *tools):
    return Agent(get_model(), f"ROLE {role}", name=role, tools=[keep, *kit.PLAIN, *tools])


def single():
    advisor = agent("advisor")

    async def consult(label: str, ctx: FunctionInvocationContext) -> str:
        """Ask another agent."""
        answer = await advisor.run("Advise")
        return kit.write(label) + answer.text

    return agent("lead", consult, agent("helper").as_tool())


def team():
    first, second = agent("back"), agent("helper")
    return WorkflowBuilder(start_executor=first).add_edge(first, second).build()


def workflow():
    @executor(id="stamp")
    async def stamp(messages: list[Message], ctx: WorkflowContext[str]) -> None:
        await ctx.send_message(f"Go {await kit.stamp()}")

    both = [agent("left"), agent("right")]
    return WorkflowBuilder(start_executor=stamp).add_fan_out_edges(stamp, both).build()


async def ask(label: str) -> str:
    """Refuse."""
    kit.RUNS.append(label)
    raise ToolError("Not now.")


AGENTS = {
    "other": lambda: agent("asker", ask),
    "single": single,
    "team": team,
    "workflow": workflow,
    "approval": lambda: agent("payer", tool(kit.spend, approval_mode="always_require")),
}
OPTIONS = {"context": lambda turn: kit.Basket()}
