"""Agents that stream live, and agents that hold, each by a word of the reason. Run it to see."""

import json
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain.agents import middleware as m
from langchain_core.callbacks import BaseCallbackHandler
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from app.model import get_model
from app.server.adapters.contract import Setup
from app.server.project import adapter


class Gate(m.HumanInTheLoopMiddleware):
    pass


class Wrapped(ChatOpenAI):
    pass


class Listener(BaseCallbackHandler):
    pass


class Scrubbed(TypedDict):
    messages: Annotated[list, lambda old, new: old + new]


def hook(state, runtime):
    return None


def wrapper(request, handler):
    return handler(request)


def agent(*middleware, model=None, **options):
    return create_agent(model or get_model(), middleware=middleware, **options)


def graph(node, route=None, state=MessagesState):
    built = StateGraph(state).add_node("first", agent()).add_node("tools", node)
    built.add_conditional_edges(START, lambda state: "first")
    return built.add_conditional_edges("first", route or tools_condition).compile()


def delegating(helper):
    def delegate() -> str:
        """Ask the helper."""
        return helper.invoke({"messages": ["Well?"]})["messages"][-1].text

    return agent(tools=[delegate])


LIVE = {
    "plain": agent,
    "gated": lambda: agent(m.HumanInTheLoopMiddleware({"pay": True})),
    "prompted": lambda: agent(m.dynamic_prompt(lambda request: "Be brief.")),
    "input only": lambda: agent(m.PIIMiddleware("email"), m.before_agent(hook)),
    "built in": lambda: agent(m.TodoListMiddleware(), m.ModelFallbackMiddleware(get_model())),
    "of agents": lambda: graph(agent()),
    "with tools": lambda: graph(ToolNode([])),
    "with a helper": lambda: delegating(agent(m.after_model(hook))),
}
HELD = {
    "hook.before_model": lambda: agent(m.before_model(hook)),
    "hook.after_model": lambda: agent(m.after_model(hook)),
    "hook.after_agent": lambda: agent(m.after_agent(hook)),
    "hook.before_agent": lambda: graph(agent(m.before_agent(hook))),
    "middleware wrapper": lambda: agent(m.TodoListMiddleware(), m.wrap_model_call(wrapper)),
    "wrapper of": lambda: agent(m.ToolRetryMiddleware(), m.wrap_tool_call(wrapper)),
    "Gate": lambda: agent(Gate({"pay": True})),
    "PIIMiddleware[ip]": lambda: agent(m.PIIMiddleware("ip", apply_to_tool_results=True)),
    "PIIMiddleware[url]": lambda: graph(agent(m.PIIMiddleware("url", apply_to_output=True))),
    "Wrapped": lambda: agent(model=Wrapped()),
    "model Wrapped": lambda: agent(m.ModelFallbackMiddleware(Wrapped())),
    "guardrails": lambda: agent(model=ChatOpenAI(extra_body={"guardrails": ["pii"]})),
    "Listener": lambda: agent().with_config(callbacks=[Listener()]),
    "node tools": lambda: graph(lambda state: None),
    "the node": lambda: graph(ToolNode([], wrap_tool_call=wrapper)),
    "edge from first": lambda: graph(agent(), lambda state: END),
    "reducer": lambda: graph(agent(), state=Scrubbed),
}

if __name__ == "__main__":
    judged = [{k: adapter(v, Setup()).filters for k, v in each.items()} for each in (LIVE, HELD)]
    print(json.dumps(judged))
