import asyncio
from dataclasses import dataclass, field

from agents import Agent, RunContextWrapper, Runner, SQLiteSession, function_tool

from app import kit
from app.model import get_model


@dataclass
class Desk:
    kept: list[str] = field(default_factory=list)
    is_open: bool = False


@function_tool
async def keep(context: RunContextWrapper[Desk], label: str) -> str:
    """Write to the context."""
    kit.RUNS.append(label)
    context.context.kept.append(label)
    context.context.is_open = not context.context.is_open
    return str(context.context)


def agent(role, *tools, **options):
    tools = [keep, *map(function_tool, kit.PLAIN), *tools]
    return Agent(role, instructions=f"ROLE {role}", model=get_model(), tools=tools, **options)


advisor, history = agent("advisor"), SQLiteSession("advisor")


@function_tool
async def consult(label: str) -> str:
    """Ask an agent that keeps its history."""
    answer = await Runner.run(advisor, "Advise", session=history)
    return kit.write(label) + answer.final_output


async def workflow(prompt):
    stamp = await kit.stamp()
    both = await asyncio.gather(*(Runner.run(agent(role), prompt) for role in ("left", "right")))
    return f"{stamp} {[each.final_output for each in both]}"


AGENTS = {
    "single": lambda: agent("lead", consult, agent("helper").as_tool("helper", "Helps")),
    "team": lambda: agent("front", handoffs=[agent("back")]),
    "workflow": workflow,
    "approval": lambda: agent("payer", function_tool(kit.spend, needs_approval=True)),
}
OPTIONS = {"context": lambda turn: Desk()}
