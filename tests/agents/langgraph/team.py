"""A hand-built graph that gives each prompt to the node that its first word names."""

import os
from dataclasses import dataclass
from datetime import date
from typing import Annotated

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.messages import AIMessage, HumanMessage
from langchain.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt

from app import probes
from app.model import get_model
from app.tools import State as Notes
from app.tools import add_note, clear_notes, list_notes

EDITED = bool(os.environ.get("EDITED"))


@dataclass
class Visit:
    day: date
    photo: bytes


if EDITED:
    Visit.__name__ = Visit.__qualname__ = "Stay"
    Stay = Visit


class State(MessagesState):
    notes: list[str]
    visits: Annotated[list[Visit], lambda old, new: (old + new)[-2:]]


def route(state):
    return state["messages"][-1].text.split()[0]


def gate(mode):
    return HumanInTheLoopMiddleware({"spend": True}, interrupt_mode=mode)


@tool
async def confirm(path: str) -> str:
    """Ask from inside the tool."""
    return await probes.spend(path) if interrupt("Sure?") else "not done"


def visit(state):
    seen = repr(state["visits"])
    reply = AIMessage(seen + repr([m.additional_kwargs for m in state["messages"][-2:-1]]))
    reply.additional_kwargs["audio"] = b"\0\xff"
    return {"visits": [Visit(date(2020, 1, 2), b"\xff")], "messages": [reply]}


def ask(state):
    return {"messages": [{"role": "assistant", "content": f"answer={interrupt('Go on?')}"}]}


def recall(state, runtime: Runtime):
    runtime.store.get(("visits",), "count")


async def spin(state, config):
    """Takes more steps than LangGraph allows by default."""
    return Command(goto="spin" if config["metadata"]["langgraph_step"] < 10_100 else ())


def build_agent():
    model = get_model()
    inner = create_agent(model, [probes.spend, probes.explode], middleware=[gate("per_call")])
    diarist = create_agent(model, checkpointer=True)

    @tool
    async def delegate(task: str) -> str:
        """Ask another agent."""
        return (await inner.ainvoke({"messages": [task]}))["messages"][-1].text

    async def diary(state):
        entry = f"entry {state['messages'][-1].text}"
        return {"messages": (await diarist.ainvoke({"messages": [entry]}))["messages"][-1:]}

    scribe = create_agent(model, checkpointer=InMemorySaver())

    async def minutes(state):
        entry, thread = f"entry {state['messages'][-1].text}", {"configurable": {"thread_id": "1"}}
        return {"messages": (await scribe.ainvoke({"messages": [entry]}, thread))["messages"][-1:]}

    async def reflect(state):
        return {"messages": [HumanMessage("Check that."), await model.ainvoke(state["messages"])]}

    async def talk(state):
        return {"messages": [await model.bind_tools([confirm]).ainvoke(state["messages"])]}

    loop = StateGraph(MessagesState).add_node(talk).add_node("tools", ToolNode([confirm]))
    loop.add_edge(START, "talk").add_conditional_edges("talk", tools_condition)
    loop.add_edge("tools", "talk")
    tools = [probes.spend, probes.touch, probes.explode, delegate]
    graph = StateGraph(State).add_node(visit).add_node(diary).add_node(reflect).add_node(minutes)
    graph.add_node("renamed" if EDITED else "ask", ask)
    graph.add_node(recall).add_node(spin).add_node("loop", loop.compile())
    graph.add_node("batch", create_agent(model, tools, middleware=[gate("batched")]))
    notes = [add_note, clear_notes, list_notes, probes.spend]
    graph.add_node(
        "notes", create_agent(model, notes, middleware=[gate("per_call")], state_schema=Notes)
    )
    graph.add_node("abiding" if EDITED else "lasting", create_agent(model, checkpointer=True))
    worker = create_agent(
        model,
        [probes.spend, probes.count] if EDITED else tools,
        system_prompt="New instructions." if EDITED else "Old instructions.",
        middleware=[] if EDITED else [gate("per_call")],
        name="new" if EDITED else "old",
    )
    return graph.add_node("worker", worker).add_conditional_edges(START, route).compile()
