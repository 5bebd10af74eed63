"""Finds whatever in an agent or a team may change or refuse what it says.

Only what is known to leave a reply alone is passed over. Strands' own parts are known by module.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from inspect import getclosurevars
from typing import Any, Literal

from strands import Agent, hooks
from strands.handlers import PrintingCallbackHandler, null_callback_handler
from strands.interventions import InterventionHandler
from strands.middleware import ExecuteToolStage, InvokeModelStage

from ...core.owner import is_servers
from .defaults import config_of
from .members import Member, Runner
from .sharing import kind_of

When = Literal["opening", "step", "late"]
"""Before the top agent or team starts, during a step, or perhaps only at the end of the run."""
HARMLESS = re.compile(
    r"strands\.(_context_manager|agent|injection|interventions\.registry|memory|retry"
    r"|models(?!\.routing)"  # any of a router's candidates may have a guardrail
    r"|event_loop\._retry|multiagent\.(graph|swarm)|tools\.executors|vended_interventions"
    r"|vended_plugins\.(context_injector|cost_estimator|skills|todos))\b"
)
GUARDS = ("guardrail", "safety_settings", "moderation")
"""In the names of a model's settings and headers."""
PAST = (hooks.AgentInitializedEvent, hooks.MultiAgentInitializedEvent)
OPENING = (hooks.BeforeInvocationEvent, hooks.BeforeMultiAgentInvocationEvent)
BEFORE = (hooks.BeforeModelCallEvent, hooks.BeforeToolCallEvent, hooks.BeforeToolsEvent)
AFTER = (hooks.AfterModelCallEvent, hooks.AfterToolCallEvent, hooks.AfterToolsEvent)
STEPS = (*OPENING, *BEFORE, *AFTER, hooks.BeforeNodeCallEvent, hooks.MessageAddedEvent)
POINTS = [name for name in vars(InterventionHandler) if name.startswith(("before_", "after_"))]


def filters_of(built: Iterable[Member]) -> dict[str, When]:
    """By name. One at the opening holds nothing, but it may add another."""
    found: dict[str, When] = {}
    for member in built:
        whose = f"member {member.path}" if member.path else f"the {type(member.runner).__name__}"
        for role, part, when in _parts(member.runner, "step" if member.path else "opening"):
            if not _is_harmless(part):
                name = f"the {role} {_name(part)} of {whose}"
                found[name] = "late" if found.get(name) == "late" else when
    return found


def holding(filters: dict[str, When]) -> list[str]:
    return [name for name, when in filters.items() if when != "opening"]


def _parts(runner: Runner, opening: When) -> Iterator[tuple[str, Any, When]]:
    """All that has a say in its reply. A part that cannot be judged is given by name."""
    yield "class", runner, "late"
    for event, entries in runner.hooks._registered_callbacks.items():
        when: When = opening if event in OPENING else "step" if event in STEPS else "late"
        for entry in () if event in PAST else entries:
            yield f"{event.__name__} hook", entry.callback, when
    if not isinstance(runner, Agent):
        foreign = (n for n, node in runner.nodes.items() if not isinstance(node.executor, Runner))
        yield from (("node", name, "step") for name in foreign)
        return
    for stage, handlers in runner._middleware_registry._handlers.items():
        when = "step" if stage in (InvokeModelStage, ExecuteToolStage) else "late"
        for each in handlers:  # Strands keeps one for the input or the output inside a wrapper
            inner = {} if each.phase == "wrap" else getclosurevars(each.handler).nonlocals
            yield "middleware", inner.get("handler", each.handler), when
    for kind in map(kind_of, runner._intervention_registry.handlers):
        own = {n for n in POINTS if getattr(kind, n) is not getattr(InterventionHandler, n)}
        if own:
            yield "intervention", kind, opening if own == {"before_invocation"} else "step"
    yield "model class", runner.model.stream, "step"
    yield from (("model setting", name, "step") for name in _guards(config_of(runner.model)))
    yield "tool_executor", runner.tool_executor, "step"
    handler = runner.callback_handler
    if handler is not null_callback_handler and type(handler) is not PrintingCallbackHandler:
        yield "callback_handler", _name(handler), "late"
    strategies = runner.context_manager._strategies if runner.context_manager else ()
    for manager in (runner.conversation_manager, *strategies):
        yield "history manager", manager, "late"


def _guards(settings: Any) -> Iterator[str]:
    for name, value in settings.items() if isinstance(settings, Mapping) else ():
        if value and any(word in str(name).lower() for word in GUARDS):
            yield str(name)
        yield from _guards(value)


def _is_harmless(part: Any) -> bool:
    home = _home(part)
    # Not `__module__`, which a wrapper copies from what it wraps.
    module = getattr(home, "__globals__", {}).get("__name__") or home.__module__ or ""
    return bool(HARMLESS.match(module)) or is_servers(module)


def _home(part: Any) -> Any:
    """A function, or else a class. A method's is its object's, which may be the owner's."""
    part = getattr(part, "__self__", part)
    return part if hasattr(part, "__qualname__") else kind_of(part)


def _name(part: Any) -> str:
    return part if isinstance(part, str) else str(_home(part).__qualname__)
