"""State whose types the schema does not name."""

from collections import Counter, defaultdict, namedtuple
from dataclasses import dataclass
from datetime import date
from enum import Enum

from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel

Point = namedtuple("Point", "x y")
Colour = Enum("Colour", "RED")


class State(MessagesState):
    kept: dict


@dataclass(frozen=True)
class Trip:
    stops: tuple
    day: date


def build_agent():
    class Order(BaseModel):
        extra: object

    def values():
        trip = Trip((Point(1, 2), Colour.RED), date(2020, 1, 2))
        counts = [Counter("aa"), defaultdict(list, a=[1]), {(1, 2): {(3,)}}, {"$class": 1}]
        return {"order": Order(extra=trip), "counts": counts}

    def show(state):
        return {"messages": [("ai", repr(state.get("kept", values())))], "kept": values()}

    return StateGraph(State).add_node(show).add_edge(START, "show").compile()
