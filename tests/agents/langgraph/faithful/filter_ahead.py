"""Graphs in which a node asks before a later one filters. The prompt names the graph."""

from itertools import pairwise
from typing import Literal

from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from app.faithful.late_filter import scrub
from app.model import get_model


def talk(state):
    return {"messages": [get_model().invoke(state["messages"])]}


def jump(state) -> Command[Literal["ask"]]:
    return Command(update=talk(state), goto="ask")


def ask(state):
    interrupt("A receipt?")


def unnamed_jump(state):
    return Command(update=talk(state), goto="ask_and_jump")


def ask_and_jump(state):
    interrupt("More?")
    return Command(goto="unnamed_jump")


def quote(state):
    interrupt({"draft": state["messages"][-1].text})


def ask_and_hide(state):
    interrupt("A receipt?")
    return hide(state)


def wait(state):
    interrupt(None)


def idle(state):
    return None


def hide(state):
    return scrub(state["messages"])


def graph(*paths, review=None, choices=("hide", END), then="hide"):
    built = StateGraph(MessagesState)
    for node in {node for path in paths for node in path}:
        built.add_node(node)
    built.add_edge(START, paths[0][0].__name__)
    for start, end in (edge for path in paths for edge in pairwise(path)):
        built.add_edge(start.__name__, end.__name__)
    if review:
        built.add_conditional_edges(review, lambda state: then, choices)
    return built.compile()


def build_agent():
    inner = StateGraph(MessagesState).add_node("inner", graph([talk, ask])).add_node(hide)
    looping = StateGraph(MessagesState).add_node("inner", graph([talk, ask, talk])).add_node(hide)
    graphs = {
        "straight": graph([talk, ask, hide]),
        "beside": graph([talk, ask], [talk, idle, hide]),
        "parallel": graph([idle, ask], [idle, talk, hide]),
        "nested": inner.add_edge(START, "inner").add_edge("inner", "hide").compile(),
        "quoted": graph([talk, quote], [hide], review="quote"),
        "review": graph([talk, ask], [hide], review="ask"),
        "looping review": graph([talk, ask], [hide], review="ask", choices=["talk", "hide"]),
        "unnamed ends": graph([talk, ask], [hide], review="ask", choices=None),
        "asker": graph([talk, ask_and_hide]),
        "loop": graph([talk, ask, talk]),
        "loop that filters late": graph([talk, ask, hide, talk]),
        "loop with an exit": graph([talk, ask], review="ask", choices=["talk", END], then="talk"),
        "loop with unnamed ends": graph([talk, ask], review="ask", choices=None, then="talk"),
        "loop with a last step": graph(
            [talk, ask], [hide], review="ask", choices=["talk", "hide"], then="talk"
        ),
        "loop by commands": graph([unnamed_jump], [ask_and_jump]),
        "asker after a loop": graph(
            [talk, idle],
            [ask_and_hide],
            review="idle",
            choices=["talk", "ask_and_hide"],
            then="ask_and_hide",
        ),
        "quoting loop": graph([talk, quote, talk]),
        "jumping": graph([jump], [ask, jump]),
        "nested loop": looping.add_edge(START, "inner").add_edge("inner", "hide").compile(),
        "blank": graph([talk, wait, hide]),
    }
    root = StateGraph(MessagesState)
    for name, each in graphs.items():
        root.add_node(name, each)
    root.add_node("before", talk).add_node("after", talk).add_node(hide)
    root.add_node("checked", hide).add_edge("before", "checked").add_edge("after", "hide")
    root.add_conditional_edges(START, lambda state: state["messages"][-1].text)
    return root.compile(interrupt_before=["checked"], interrupt_after=["after"])
