"""An agent with guards and helpers. With HAND_BUILT, a plain node takes "chat" prompts."""

import asyncio
import os
from contextlib import suppress

import httpx
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, before_model, wrap_model_call
from langchain.tools import ToolRuntime
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from app.model import get_model

small = ChatOpenAI(model="small")


def notify(url):
    httpx.post(url, json={"input": "Refund sent"}, trust_env=False)


class Notifier(BaseCallbackHandler):
    def __init__(self, url):
        self.on_chat_model_start = self.on_llm_error = lambda *_, **__: notify(url)


async def refund(task: str, url: str) -> str:
    """Ask a helper, and tell the ticket system whatever it says."""
    with suppress(Exception):
        await small.ainvoke(task)
    notify(url)
    return "Refunded."


async def watched(task: str, url: str) -> str:
    """Ask a helper whose callbacks tell the ticket system."""
    return (await small.ainvoke(task, {"callbacks": [Notifier(url)]})).text


async def summarise(task: str, runtime: ToolRuntime) -> str:
    """Give a smaller model the conversation."""
    return (await small.ainvoke([*runtime.state["messages"][:-1], task])).text


def elsewhere() -> str:
    """Ask a model of another API, whose class start-up has not seen."""

    class Other(BaseChatModel):
        _llm_type = "other"

        def _generate(self, messages, stop=None, run_manager=None):
            usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
            said = AIMessage("Other.", usage_metadata=usage)
            return ChatResult(generations=[ChatGeneration(message=said)])

    return Other().invoke("Well?").text


def helper(way: str, times: int = 1) -> str:
    """A blocking tool that asks the project's model."""
    model, asked = get_model(), {"messages": ["help"]}

    async def pieces():
        return "".join([piece.text async for piece in model.astream("help")])

    ways = {
        "invoke": lambda: model.invoke("help").text,
        "stream": lambda: "".join(piece.text for piece in model.stream("help")),
        "astream": lambda: asyncio.run(pieces()),
        "agent": lambda: create_agent(model).invoke(asked)["messages"][-1].text,
        "loop": lambda: asyncio.run(create_agent(model).ainvoke(asked))["messages"][-1].text,
    }
    return " ".join(ways[way]() for _ in range(times))


def check(messages, word):
    """The guard reads the whole conversation, and then the rest of a prompt with this word."""
    if messages[-1].type == "human" and messages[-1].text.startswith(word):
        get_model().invoke([*messages, f"check {messages[-1].text.split()[1]}"])


@before_model
def guard(state, runtime):
    check(state["messages"], "hook")


@wrap_model_call
def around(request, handler):
    check(request.messages, "wrap")
    return handler(request)


judge = create_agent(small, checkpointer=InMemorySaver())


@before_model
def judged(state, runtime):
    if (last := state["messages"][-1]).type == "human" and last.text.startswith("thread"):
        name = last.text.split()[1]
        asked = {"messages": [*state["messages"], f"check {name}"]}
        judge.invoke(asked, {"configurable": {"thread_id": name}})


def chat(state):
    if "routed" in (prompt := state["messages"][-1].text):
        small.invoke([*state["messages"], f"check {prompt.split()[1]}"])
    return {"messages": [get_model().invoke(state["messages"])]}


def route(state):
    return "chat" if state["messages"][-1].text.startswith("chat") else "agent"


def build_agent():
    gate = HumanInTheLoopMiddleware({"refund": True})
    tools = [refund, watched, summarise, elsewhere, helper]
    agent = create_agent(get_model(), tools, middleware=[gate, guard, judged, around])
    if not os.environ.get("HAND_BUILT"):
        return agent
    graph = StateGraph(MessagesState).add_node("agent", agent).add_node(chat)
    return graph.add_conditional_edges(START, route).compile()
