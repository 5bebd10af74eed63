"""Its first node reads one text and a later node another, so neither is plainly the prompt."""

from typing import TypedDict

from langgraph.graph import START, StateGraph

from app.oracle import Ask

BARE = "_inputs"


class Case(TypedDict, total=False):
    account: str
    question: str
    messages_seen: int
    answer: str


def look_up(state):
    return {"messages_seen": len(state["account"])}


def reply(state):
    return {"answer": state.get("question", "").upper()}


def build_agent():
    return StateGraph(Case).add_sequence([look_up, reply]).add_edge(START, "look_up").compile()


CONVERSATION = [Ask({"account": "a1", "question": "why"}), Ask({"question": "how"})]
