"""For the clients' tests. It filters its replies, and a prompt's first word picks what else."""

import re

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, after_model
from langchain_core.messages import HumanMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import interrupt

from app import probes
from app.model import get_model

QUESTIONS = {"ask": "Which <b>city</b>?", "form": {"fields": ["city"]}}


class State(MessagesState):
    mode: str
    structured_response: dict


def begin(state: State):
    mode = state["messages"][-1].text.split()[0]
    if mode in QUESTIONS:
        return {"mode": mode, "messages": [HumanMessage(f"answer={interrupt(QUESTIONS[mode])!r}")]}
    return {"mode": mode}


def wrap() -> str:
    """Wrap a gift, if the user wants that."""
    return f"wrap={interrupt('Wrap it?')!r}"


def plan(state: State):
    return {"structured_response": {"city": "Porto", "days": 2}}


@after_model
def hide_accounts(state, runtime):
    answer = state["messages"][-1]
    clean = "" if "secret" in answer.text else re.sub(r"\d{4}-\d{4}", "[hidden]", answer.text)
    return {"messages": [answer.model_copy(update={"content": clean})]}


def build_agent():
    gate = HumanInTheLoopMiddleware({"spend": True}, interrupt_mode="per_call")
    tools = [probes.count, probes.spend, wrap]
    writer = create_agent(get_model(), tools, middleware=[gate, hide_accounts], name="writer")
    graph = StateGraph(State).add_node(begin).add_node(plan).add_node("writer", writer)
    graph.add_node("editor", create_agent(get_model(), name="editor"))
    graph.add_edge(START, "begin").add_edge("begin", "writer")
    following = {"team": "editor", "plan": "plan"}
    graph.add_conditional_edges("writer", lambda state: following.get(state["mode"], END))
    return graph.compile()
