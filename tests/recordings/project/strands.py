from strands import Agent, ToolContext, tool
from strands.multiagent import GraphBuilder, Swarm
from strands.vended_interventions.hitl import HumanInTheLoop

from app import kit
from app.model import get_model


@tool(context=True)
async def keep(label: str, tool_context: ToolContext) -> str:
    """Write to the agent's state."""
    kit.RUNS.append(label)
    state = tool_context.agent.state
    state.set("kept", [*(state.get("kept") or []), label])
    given = tool_context.invocation_state
    given["seen"], given["count"] = given.get("seen", "") + label, given["count"] + 1
    return f"{given['seen']} {given['count']} {given['basket'].add(label)}"


def agent(role, *tools, **options):
    tools = [keep, *map(tool, kit.PLAIN), *tools]
    prompt = f"ROLE {role}"
    return Agent(
        get_model(), name=role, system_prompt=prompt, tools=tools, callback_handler=None, **options
    )


advisor = agent("advisor")


@tool
def consult(label: str) -> str:
    """Ask an agent that keeps its history."""
    answer = str(advisor("Advise"))
    return kit.write(label) + answer


@tool(context=True)
def ask(label: str, tool_context: ToolContext) -> str:
    """Pause from inside."""
    return tool_context.interrupt("sure", reason="Sure?")


def workflow():
    builder = GraphBuilder()
    for role in "left", "right":
        builder.add_node(agent(role), role)
    return builder.build()


AGENTS = {
    "single": lambda: agent("lead", consult, agent("helper").as_tool(preserve_context=True)),
    "team": lambda: Swarm([agent("front"), agent("back")]),
    "workflow": workflow,
    "other": lambda: agent("asker", ask),
    "approval": lambda: agent(
        "payer", tool(kit.spend), interventions=[HumanInTheLoop(allowed_tools=["*", "!spend"])]
    ),
}
OPTIONS = {"context": lambda turn: {"basket": kit.Basket(), "count": 0}}
