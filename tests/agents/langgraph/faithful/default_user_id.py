"""A store filed under context fields that have defaults, with no `context` for create_app."""

import sqlite3
from dataclasses import dataclass

from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langgraph.store.sqlite import SqliteStore

from app.model import get_model
from app.oracle import Ask, Call

REQUIRES = ["langgraph-checkpoint-sqlite", "orjson"]


@dataclass
class Context:
    user_id: str = "guest"
    shelf: str = "main"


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


@tool
def browse(runtime: ToolRuntime[Context]) -> str:
    """List the books on the shelf."""
    return str(runtime.store.search(("books", runtime.context.shelf)))


def build_agent():
    store = SqliteStore(sqlite3.connect("facts.db", check_same_thread=False, isolation_level=None))
    store.setup()
    return create_agent(
        get_model(), [remember, recall, browse], context_schema=Context, store=store
    )


CONVERSATION = [
    Ask("No nuts", Call("remember", {"fact": "allergic to walnuts"}), "Noted."),
    Ask("What do you know?", Call("recall"), "Walnuts.", session="second"),
]
