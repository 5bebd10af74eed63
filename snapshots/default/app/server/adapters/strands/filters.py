"""Finds whatever in an agent or a team may change or refuse what it says.

Only what is known to leave a reply alone is passed over. Strands' own parts are known by module.
"""

from collections.abc import Iterable, Iterator, Mapping
from inspect import getclosurevars
from typing import Any, NamedTuple

from strands import Agent, hooks
from strands.handlers import PrintingCallbackHandler, null_callback_handler
from strands.interventions import InterventionHandler
from strands.interventions.registry import InterventionRegistry
from strands.middleware import ExecuteToolStage, InvokeModelStage

from ...core.owner import is_servers
from .defaults import config_of
from .members import Member, Runner
from .sharing import kind_of

HARMLESS = (
    "strands._context_manager.",
    "strands.agent.",
    "strands.injection.",
    "strands.memory.",
    "strands.models.",
    "strands.multiagent.graph",
    "strands.multiagent.swarm",
    "strands.retry.",
    "strands.tools.executors.",
    "strands.vended_interventions.",
    "strands.vended_plugins.context_injector.",
    "strands.vended_plugins.cost_estimator.",
    "strands.vended_plugins.skills.",
    "strands.vended_plugins.todos.",
)
ROUTER = "strands.models.routing."  # any of its candidates may have a guardrail
GUARDS = ("guardrail", "safety_settings", "moderation")
"""In the names of a model's settings and headers."""
PAST = (hooks.AgentInitializedEvent, hooks.MultiAgentInitializedEvent)
OPENING = (hooks.BeforeInvocationEvent, hooks.BeforeMultiAgentInvocationEvent)
STEPS = (
    *OPENING,
    hooks.AfterModelCallEvent,
    hooks.AfterToolCallEvent,
    hooks.AfterToolsEvent,
    hooks.BeforeModelCallEvent,
    hooks.BeforeNodeCallEvent,
    hooks.BeforeToolCallEvent,
    hooks.BeforeToolsEvent,
    hooks.MessageAddedEvent,
    InvokeModelStage,
    ExecuteToolStage,
)
INTERVENTIONS = "before_tool_call", "after_tool_call", "before_model_call", "after_model_call"


class Filter(NamedTuple):
    name: str
    is_late: bool = False
    """Whether it may wait for the end of the run, which comes after any pause."""


def filters_of(built: Iterable[Member], top: Runner | None) -> list[Filter]:
    """Only `top` starts before anything can have been said."""
    found = []
    for member in built:
        runner = member.runner
        whose = f"member {member.path}" if member.path else f"the {type(runner).__name__}"
        for name, is_late in _filters(runner, runner is top):
            found.append(Filter(f"the {name} of {whose}", is_late))
    return found


def _filters(runner: Runner, is_top: bool) -> Iterator[Filter]:
    if not _is_harmless(kind_of(runner)):
        yield Filter(f"class {_name(kind_of(runner))}", True)
    for event, entries in runner.hooks._registered_callbacks.items():
        is_early = event in PAST or (is_top and event in OPENING)
        for callback in (entry.callback for entry in entries if not is_early):
            is_dispatch = type(getattr(callback, "__self__", None)) is InterventionRegistry
            if not (is_dispatch or _is_harmless(callback)):
                yield Filter(f"{event.__name__} hook {_name(callback)}", event not in STEPS)
    if isinstance(runner, Agent):
        yield from _in_agent(runner, is_top)
        return
    for name, node in runner.nodes.items():
        if not isinstance(node.executor, Runner):
            yield Filter(f"node {name}")


def _in_agent(agent: Agent, is_top: bool) -> Iterator[Filter]:
    for stage, entries in agent._middleware_registry._handlers.items():
        for entry in entries:  # Strands keeps one for the input or the output inside a wrapper
            inner = {} if entry.phase == "wrap" else getclosurevars(entry.handler).nonlocals
            if not _is_harmless(handler := inner.get("handler", entry.handler)):
                yield Filter(f"middleware {_name(handler)}", stage not in STEPS)
    points = INTERVENTIONS if is_top else (*INTERVENTIONS, "before_invocation")
    for kind in map(kind_of, agent._intervention_registry.handlers):
        acts = any(getattr(kind, name) is not getattr(InterventionHandler, name) for name in points)
        if acts and not _is_harmless(kind):
            yield Filter(f"intervention {_name(kind)}")
    if not _is_harmless(agent.model.stream):
        yield Filter(f"model class {_name(type(agent.model))}")
    if setting := next(_guards(config_of(agent.model)), None):
        yield Filter(f"model setting {setting}")
    if not _is_harmless(kind_of(agent.tool_executor)):
        yield Filter(f"tool_executor {_name(agent.tool_executor)}")
    handler = agent.callback_handler
    if handler is not null_callback_handler and type(handler) is not PrintingCallbackHandler:
        yield Filter(f"callback_handler {_name(handler)}", True)
    strategies = agent.context_manager._strategies if agent.context_manager else ()
    for part in (agent.conversation_manager, *strategies):
        if not _is_harmless(part):
            yield Filter(f"history manager {_name(part)}", True)


def _guards(settings: Any) -> Iterator[str]:
    for name, value in settings.items() if isinstance(settings, Mapping) else ():
        if value and any(word in str(name).lower() for word in GUARDS):
            yield str(name)
        yield from _guards(value)


def _is_harmless(part: Any) -> bool:
    """A method is judged by its object's class, which may be the owner's subclass."""
    part = getattr(part, "__self__", part)
    home = part if hasattr(part, "__qualname__") else kind_of(part)
    # Not `__module__`, which a wrapper copies from what it wraps.
    module = getattr(home, "__globals__", {}).get("__name__") or home.__module__ or ""
    return (module.startswith(HARMLESS) and not module.startswith(ROUTER)) or is_servers(module)


def _name(part: Any) -> str:
    return getattr(part, "__qualname__", type(part).__qualname__)
