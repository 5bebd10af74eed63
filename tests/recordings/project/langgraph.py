import operator
from typing import Annotated

from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.messages import ToolMessage
from langchain.tools import ToolRuntime, tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Overwrite, interrupt

from app import kit
from app.model import get_model


class State(AgentState):
    kept: Annotated[list[str], operator.add]


@tool
async def keep(label: str, runtime: ToolRuntime) -> Command:
    """Write to the graph's state."""
    kit.RUNS.append(label)
    kept = [label] if label == "first" else Overwrite([label, *runtime.state["kept"]])
    result = ToolMessage(runtime.context.add(label), tool_call_id=runtime.tool_call_id)
    return Command(update={"kept": kept, "messages": [result]})


@tool
async def hand(label: str, runtime: ToolRuntime) -> Command:
    """Hand over, with the whole history."""
    kit.RUNS.append(label)
    messages = [*runtime.state["messages"], ToolMessage("Over.", tool_call_id=runtime.tool_call_id)]
    return Command(graph=Command.PARENT, goto="back", update={"messages": messages})


def agent(role, *tools, **options):
    tools, prompt = [keep, *kit.PLAIN, *tools], f"ROLE {role}"
    return create_agent(
        get_model(), tools, system_prompt=prompt, name=role, state_schema=State, **options
    )


def single():
    inner, advisor = agent("helper"), agent("advisor", checkpointer=True)

    @tool
    async def helper(task: str) -> str:
        """Ask another agent."""
        return (await inner.ainvoke({"messages": [task]}))["messages"][-1].text

    @tool
    async def consult(label: str) -> str:
        """Ask an agent that keeps its history."""
        answer = await advisor.ainvoke({"messages": ["Advise"]})
        return kit.write(label) + answer["messages"][-1].text

    return agent("lead", helper, consult)


def team():
    graph = StateGraph(MessagesState).add_node("front", agent("front", hand))
    return graph.add_node("back", agent("back")).add_edge(START, "front").compile()


def workflow():
    async def stamp(state):
        await kit.stamp()

    def directly(state):
        tool(kit.block).invoke({"label": "directly"})
        return {"messages": [get_model().invoke([("system", "ROLE plain"), ("user", "Hi")])]}

    graph = StateGraph(MessagesState).add_sequence([stamp, directly]).add_edge(START, "stamp")
    for role in "left", "right":
        graph.add_node(role, agent(role)).add_edge("directly", role)
    return graph.compile()


def other():
    """A graph that runs on a thread, a tool that blocks the loop, then a tool that pauses from inside."""
    inner = agent("threaded")

    def on_thread(state):
        inner.invoke({"messages": ["Go"]})

    async def on_loop(state):
        return {"messages": [tool(kit.block).invoke({"label": "on the loop"})]}

    @tool
    def ask(label: str) -> str:
        """Ask the user."""
        return interrupt("Sure?")

    asker = "asker", agent("asker", ask)
    graph = StateGraph(MessagesState).add_sequence([on_thread, on_loop, asker])
    return graph.add_edge(START, "on_thread").compile()


AGENTS = {
    "other": other,
    "single": single,
    "team": team,
    "workflow": workflow,
    "approval": lambda: agent(
        "payer", kit.spend, middleware=[HumanInTheLoopMiddleware({"spend": True})]
    ),
}
OPTIONS = {"context": lambda turn: kit.Basket()}
