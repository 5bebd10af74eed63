"""Lets all sessions use one agent or team, such as one made at module level.

Such an object holds its conversation in its attributes. Here each turn gets its own copy of them,
so the owner's code can still call, read and change the object that it made. Outside a turn the
object has the attributes that every turn starts from.
"""

import copy
import sys
import threading
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import cache
from types import new_class
from typing import Any

from strands import Agent
from strands.agent.state import AgentState
from strands.multiagent.graph import GraphNode
from strands.telemetry import EventLoopMetrics

from app.server.adapters.strands.members import Member, Runner, members, memory_of
from app.server.adapters.strands.private import AgentAsTool

Attributes = dict[str, Any]
# The object is kept with them, so that no other can get its id.
_COPIES: ContextVar[dict[int, tuple[object, Attributes]] | None] = ContextVar(
    "strands_copies", default=None
)


def begin_turn() -> None:
    _COPIES.set({})


def share(member: Member) -> None:
    parts: list[Any] = [member.runner]
    if isinstance(member.holder, (AgentAsTool, GraphNode)):
        parts.append(member.holder)
    if isinstance(member.runner, Agent):
        parts.append(member.runner.conversation_manager)
    for part in parts:
        if not is_shared(part):
            part.__class__ = _per_turn(part.__class__)


def is_shared(part: object) -> bool:
    return type(part).__getattribute__ is _get


def is_touched(part: object) -> bool:
    return id(part) in (_COPIES.get() or ())


def keeps_more(runner: Runner) -> bool:
    """Whether it has a user's words anywhere that cannot be copied for each turn."""
    return isinstance(runner, Agent) and bool(
        runner.context_manager or runner._session_manager or memory_of(runner)
    )


def share_module_level() -> list[Member]:
    """Share the project's global agents and teams. Returns those to save, named by variable."""
    found: dict[int, Member] = {}
    for name, runner in sorted(_globals(), key=lambda pair: pair[0]):
        for member in members(runner, name):
            share(member)
            found.setdefault(id(member.runner), member)
    return [member for member in found.values() if member.lasts and not keeps_more(member.runner)]


def _globals() -> Iterable[tuple[str, Runner]]:
    for module in [name for name in sys.modules if name.startswith("app.")]:
        for name, value in list(vars(sys.modules[module]).items()):
            inner: Any = [("", value)]
            if type(value) in (dict, list, tuple):
                inner = value.items() if isinstance(value, dict) else enumerate(value)
            for key, item in inner:
                if issubclass(type(item), Runner):
                    yield f"{module}.{name}.{key}".removesuffix("."), item


def _own_registry(registry: Any) -> Any:
    own = copy.copy(registry)
    own.registry, own.dynamic_tools = dict(own.registry), dict(own.dynamic_tools)
    return own


# What Strands changes in place. All else is either assigned anew or the same for everyone.
_RENEW: dict[str, Callable[[Any], Any]] = {
    "messages": copy.deepcopy,
    "state": lambda old: AgentState(old.get()) if isinstance(old, AgentState) else copy.copy(old),
    "shared_context": copy.deepcopy,
    "tool_registry": _own_registry,
    "event_loop_metrics": lambda _: EventLoopMetrics(),
    "_cancel_signal": lambda _: threading.Event(),
    "_concurrency": lambda old: type(old)(old.mode),
    "_interrupt_state": copy.deepcopy,
    "_lock": lambda _: threading.Lock(),
    "_model_state": copy.deepcopy,
    "_resume_next_nodes": list,
}


def _attributes(part: object) -> Attributes:
    common: Attributes = object.__getattribute__(part, "__dict__")
    if (copies := _COPIES.get()) is None:
        return common
    if id(part) not in copies:
        renewed = {name: renew(common[name]) for name, renew in _RENEW.items() if name in common}
        copies.setdefault(id(part), (part, common | renewed))
    return copies[id(part)][1]


def _get(part: object, name: str) -> Any:
    if name == "__class__":  # which isinstance() reads, without using the object
        return type(part)
    own = _attributes(part)
    if name == "__dict__":
        return own
    return own[name] if name in own else object.__getattribute__(part, name)


def _set(part: object, name: str, value: Any) -> None:
    if isinstance(getattr(type(part), name, None), property):
        object.__setattr__(part, name, value)
    else:
        _attributes(part)[name] = value


@cache
def _per_turn(kind: type) -> type:
    methods = {"__getattribute__": _get, "__setattr__": _set}
    return new_class(kind.__name__, (kind,), exec_body=lambda body: body.update(methods))
