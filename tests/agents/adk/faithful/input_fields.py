"""A workflow whose first step takes an object, asks a question, and counts in the state."""

from google.adk import Context, Workflow
from google.adk.events import RequestInput
from pydantic import BaseModel

from app.oracle import Ask, Respond

BARE = "_inputs"


class Order(BaseModel):
    item: str
    count: int


def take(ctx: Context, node_input: Order):
    ctx.state["items"] = ctx.state.get("items", []) + [node_input.item] * node_input.count


def ask_name():
    yield RequestInput(message="For whom?")


def sell(node_input: str, items: list[str]):
    return {"buyer": node_input, "items": items}


def build_agent():
    return Workflow(name="till", edges=[("START", take, ask_name, sell)])


CONVERSATION = [
    Ask({"item": "tea", "count": 2}),
    Respond("Ana"),
    Ask({"item": "jam", "count": 1}),
    Respond("Bo"),
]
