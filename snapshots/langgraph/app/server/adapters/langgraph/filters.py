"""Finds what in a graph may change or refuse its reply. Only what is known not to is left out."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from types import MethodType
from typing import Any

from langchain.agents import middleware as built_in
from langchain.agents.middleware import AgentMiddleware
from langchain_core.runnables import RunnableBinding
from langgraph.graph import START, add_messages
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.pregel import Pregel

from ..inspection import walk
from . import private

HARMLESS = {
    built_in.ContextEditingMiddleware,
    built_in.HumanInTheLoopMiddleware,
    built_in.ModelCallLimitMiddleware,
    built_in.ModelRetryMiddleware,
    built_in.SummarizationMiddleware,
    built_in.TodoListMiddleware,
    built_in.ToolCallLimitMiddleware,
    built_in.ToolErrorMiddleware,
    built_in.ToolRetryMiddleware,
}
PROVIDERS = {"langchain_openai", "langchain_anthropic", "langchain_aws", "langchain_google_genai"}
GUARDRAILS = (
    "guardrail_config",
    "guardrailConfig",
    "guardrails",
    "model_armor_config",
    "safety_settings",
)
REDUCERS = (None, add_messages, operator.add)


@dataclass(frozen=True)
class Filter:
    name: str
    is_late: bool = True
    """It may run after a pause, on what came before it."""


def of(graph: Any, is_outermost: bool = False) -> Iterator[Filter]:
    """Those of one graph, without its subgraphs'."""
    where = f"of the graph {graph.name}"
    if type(graph) is not CompiledStateGraph:
        yield Filter(f"the code {where}")
        return
    channel = graph.channels.get("messages")
    if getattr(channel, "operator", getattr(channel, "reducer", None)) not in REDUCERS:
        yield Filter(f"the reducer of the messages {where}")
    yield from _callbacks((graph.config or {}).get("callbacks"), where)
    if private.model_step(graph):
        yield from _of_agent(graph, where, is_outermost)
    else:
        yield from _of_hand_built(graph, where)


def is_code(node: Any) -> bool:
    is_plain = type(node) is ToolNode and not any(private.tool_wrappers(node))
    return not (is_plain or isinstance(node, Pregel))


def _of_hand_built(graph: Any, where: str) -> Iterator[Filter]:
    for name, spec in graph.builder.nodes.items():
        if is_code(spec.runnable):
            yield Filter(f"the node {name} {where}")
    for source, branches in graph.builder.branches.items():
        routes = (private.functions(branch.path)[:1] for branch in branches.values())
        if source != START and any(route != [tools_condition] for route in routes):
            yield Filter(f"the conditional edge from {source} {where}")


def _of_agent(graph: Any, where: str, is_outermost: bool) -> Iterator[Filter]:
    step = private.model_step(graph)
    yield from _of_model(step["model"].cell_contents, where)
    wrappers = [step["wrap_model_call_handler"].cell_contents]
    for name, node in graph.nodes.items():
        if name == "tools":
            wrappers.append(private.tool_wrappers(node.bound)[0])
        elif name in (START, "model") or (is_outermost and name.endswith(".before_agent")):
            continue
        elif type(each := _middleware_of(node)) is built_in.PIIMiddleware:
            continue  # its wrappers do the same, and at once
        elif not _is_harmless(each):
            yield Filter(f"the middleware {name} {where}")
    for wrapper in filter(None, wrappers):
        hooks: list[Any] = [h for h in walk(wrapper, private.enclosed) if isinstance(h, MethodType)]
        found = [hook.__self__ for hook in hooks if isinstance(hook.__self__, AgentMiddleware)]
        if not found:
            yield Filter(f"the middleware {where}")
        for each in found:
            if type(each) is built_in.ModelFallbackMiddleware:
                yield from (one for model in each.models for one in _of_model(model, where))
            elif not _is_harmless(each):
                yield Filter(f"the middleware {each.name} {where}", is_late=False)


def _middleware_of(node: Any) -> Any:
    hooks = filter(None, private.functions(node.bound))
    return getattr(next(hooks, None), "__self__", None)


def _is_harmless(middleware: Any) -> bool:
    if type(middleware) is built_in.PIIMiddleware:
        return not (middleware.apply_to_output or middleware.apply_to_tool_results)
    # `dynamic_prompt` makes a class for each use, whose hook only sets the system message.
    hook: Any = vars(type(middleware)).get("awrap_model_call")
    is_prompt = getattr(hook, "__qualname__", "").startswith("dynamic_prompt.<locals>.")
    is_prompt = is_prompt and hook.__module__ == built_in.dynamic_prompt.__module__
    return is_prompt or type(middleware) in HARMLESS


def _of_model(model: Any, where: str) -> Iterator[Filter]:
    settings: dict[str, Any] = {}
    while isinstance(model, RunnableBinding):
        yield from _callbacks(model.config.get("callbacks"), f"of the model {where}")
        settings, model = {**model.kwargs, **settings}, model.bound
    if _package(model) not in PROVIDERS:
        yield Filter(f"the model {type(model).__name__} {where}", is_late=False)
        return
    settings = vars(model) | settings
    settings |= (settings.get("model_kwargs") or {}) | (settings.get("extra_body") or {})
    for name in filter(settings.get, GUARDRAILS):
        yield Filter(f"the {name} of the model {where}", is_late=False)
    yield from _callbacks(settings.get("callbacks"), f"of the model {where}")


def _callbacks(given: Any, where: str) -> Iterator[Filter]:
    """A handler gets each answer, which it can change in place, and may raise."""
    for handler in getattr(given, "handlers", given) or ():
        if _package(handler) != "langchain_core":
            yield Filter(f"the callback {type(handler).__name__} {where}", is_late=False)


def _package(thing: object) -> str:
    return type(thing).__module__.partition(".")[0]
