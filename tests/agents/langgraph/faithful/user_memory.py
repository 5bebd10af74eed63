"""Long-term memory in a store, filed under a required context field."""

from dataclasses import dataclass

from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langgraph.store.memory import InMemoryStore

from app.model import get_model
from app.oracle import Ask, Call


@dataclass
class Context:
    user_id: str


CREATE_APP = {"context": lambda turn: Context(user_id=turn.user)}


@tool
def remember(fact: str, runtime: ToolRuntime[Context]) -> str:
    """Keep a fact about the user."""
    runtime.store.put(("facts", runtime.context.user_id), fact, {"text": fact})
    return "Kept."


@tool
def recall(runtime: ToolRuntime[Context]) -> str:
    """List what is known about the user."""
    found = runtime.store.search(("facts", runtime.context.user_id))
    return "; ".join(item.value["text"] for item in found) or "Nothing."


def build_agent():
    tools = [remember, recall]
    return create_agent(get_model(), tools, context_schema=Context, store=InMemoryStore())


CONVERSATION = [
    Ask("No nuts", Call("remember", {"fact": "allergic to walnuts"}), "Noted."),
    Ask("What do you know?", Call("recall"), "Walnuts.", session="second"),
    Ask("And of me?", Call("recall"), "Nothing.", user="ben", context={"user_id": "ana"}),
]
