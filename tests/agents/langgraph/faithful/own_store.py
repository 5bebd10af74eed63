"""Notes in a store of the owner's, filed in the way that the prompt's first word picks."""

import json
from dataclasses import dataclass
from unittest.mock import Mock

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import get_callback_manager_for_config
from langchain_core.tracers import LangChainTracer
from langgraph._internal._config import get_callback_manager_for_config as graph_callback_manager
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore


class DatabaseStore(BaseStore):
    def __init__(self):
        self.rows = InMemoryStore()

    def batch(self, ops):
        return self.rows.batch(ops)

    async def abatch(self, ops):
        return self.rows.batch(ops)


@dataclass
class Options:
    user_id: str = "guest"
    token: str = ""


CREATE_APP = {"context": lambda turn: Options(token=turn.token)}


MANAGERS = get_callback_manager_for_config, graph_callback_manager


def traced(manager):
    return manager.handlers[0].tracing_metadata


def inside(state, config: RunnableConfig):
    return {"messages": [("ai", config["configurable"]["user_id"])]}


saver = InMemorySaver()
helper = StateGraph(MessagesState).add_node(inside).add_edge(START, "inside").compile(saver)


def note(state, config: RunnableConfig, runtime: Runtime[Options], store: BaseStore):
    given, text = config["configurable"], state["messages"][-1].text
    if text == "describe":
        said = helper.invoke({"messages": ["Who?"]}, {"configurable": {"thread_id": "1"}})
        metadata = [each.metadata for each in saver.list({"configurable": {"thread_id": "1"}})]
        tracing = config | {"callbacks": [LangChainTracer(client=Mock())]}
        metadata += [traced(get(tracing)) for get in MANAGERS]
        users = [given["user_id"], given["langgraph_auth_user_id"], said["messages"][-1].text]
        users += [given["langgraph_auth_user"]["identity"], runtime.server_info.user.identity]
        return {"messages": [("ai", json.dumps([users, given["token"], metadata]))]}
    labels = {"config": given["user_id"], "context": runtime.context.user_id}
    place = ("notes", labels.get(text.split()[0], given["thread_id"]))
    known = store.get(place, "last")
    store.put(place, "last", {"text": text})
    return {"messages": [("ai", known.value["text"] if known else "nothing")]}


def build_agent():
    graph = StateGraph(MessagesState, context_schema=Options).add_node(note)
    return graph.add_edge(START, "note").compile(store=DatabaseStore())
