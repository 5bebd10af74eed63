"""Schemas for input and output, an agent that needs approval, and a breakpoint."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.graph import START, StateGraph
from pydantic import BaseModel, Field

from app.model import get_model
from app.oracle import Approve, Ask, Call, Respond, ran

BARE = "_inputs"


class Order(BaseModel):
    item: str
    count: int = Field(gt=0)
    currency: str = "EUR"


class Receipt(BaseModel):
    receipt: str = ""


class State(Order, Receipt):
    remark: str = ""


def reserve(item: str) -> str:
    """Put an item aside."""
    ran("reserve", item=item)
    return "Reserved."


def build_agent():
    review = HumanInTheLoopMiddleware({"reserve": True})
    clerk = create_agent(get_model(), [reserve], middleware=[review])

    async def stock(state: State):
        result = await clerk.ainvoke({"messages": [("user", f"Reserve {state.item}")]})
        return {"remark": result["messages"][-1].text}

    def bill(state: State):
        return {"receipt": f"{state.count} {state.item} in {state.currency}"}

    graph = StateGraph(State, input_schema=Order, output_schema=Receipt).add_sequence([stock, bill])
    return graph.add_edge(START, "stock").compile(interrupt_before=["bill"])


CONVERSATION = [
    Ask({"item": "tea", "count": 2, "currency": "NOK"}, Call("reserve", {"item": "tea"})),
    Approve("Put aside."),
    Approve(),
    Ask({"item": "jam", "count": 1}, "None left."),
    Respond({"count": 3}),
]
