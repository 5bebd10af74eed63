"""Lets all sessions use one agent or team, such as one made at module level or kept in a cache.

Such an object holds its conversation in its attributes. Those belong to its home, the place that
made it. Any other turn gets a copy of them, as they were before it first ran.
"""

import copy
import gc
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from traceback import walk_stack
from types import new_class
from typing import Any, get_args

from opentelemetry import context as tracing
from strands import Agent
from strands.agent.state import AgentState
from strands.multiagent.graph import Graph
from strands.plugins import Plugin
from strands.telemetry import EventLoopMetrics
from strands.vended_plugins.context_offloader import InMemoryStorage

from ...core.errors import ApiError
from ...core.owner import is_owners
from .. import threads
from .members import Member, Runner, helper_tools, managers_of, members, remembering_plugins

Attributes = dict[str, Any]
ORIGIN = "_server_origin"
PERSONAL = {"messages", "state", "shared_context", "steering_context", "_system_prompt_content"}
"""What a tool may fill with a user's words before it runs an agent or a team."""
# What Strands changes in place. All else is either assigned anew or the same for everyone.
RENEW: dict[str, Callable[[Any], Any]] = {
    "messages": copy.deepcopy,
    "state": lambda old: AgentState(old.get()) if isinstance(old, AgentState) else copy.copy(old),
    "shared_context": copy.deepcopy,
    "steering_context": copy.deepcopy,
    "tool_registry": lambda old: _own_registry(copy.copy(old)),
    "event_loop_metrics": lambda _: EventLoopMetrics(),
    "_cancel_signal": lambda _: threading.Event(),
    "_concurrency": lambda old: type(old)(old.mode),
    "_interrupt_state": copy.deepcopy,
    "_lock": lambda _: threading.Lock(),
    "_model_state": copy.deepcopy,
    "_resume_next_nodes": list,
    "_storage": lambda old: _emptied(old) if type(old) is InMemoryStorage else old,
}
VERDICTS = "_classified_verdicts", "_classified_tool_use_ids", "_call_counts", "_allowed_calls"
"""Strands' gates remember these by call id or by agent, which sessions may have alike."""
RENEW |= dict.fromkeys(VERDICTS, lambda old: type(old)())
ANEW = "Create that agent anew, inside build_agent() or the tool that calls it."
MANAGED = f"Its context, memory or session manager outlives a turn. {ANEW}"
BRIEFED = (
    "The turn that made it then changed its messages, state or system prompt, which no other turn "
    "may see. Pass those to its constructor, or make it at module level."
)
IN_THREAD = (
    "A thread that is outside the turn may run only a new agent, once, and as its constructor left "
    "it. Start the thread with asyncio.to_thread or contextvars.copy_context().run."
)
_new_key = count(1).__next__


class MixesSessionsError(ApiError):
    def __init__(self, problem: str) -> None:
        opening = "The turn was not saved, since an agent that it met could mix sessions."
        super().__init__("turn_failed", f"{opening} {problem}")


@dataclass
class Place:
    """A turn, a trial build at start-up, or the rest of the server."""

    has_user: bool
    key: int = field(default_factory=_new_key)
    copies: dict[int, tuple[object, Attributes]] = field(default_factory=dict)
    """By `id`. The object is kept with its attributes, so that no other can get its id."""


@dataclass
class Origin:
    of: int
    """The object's id, since a copy of the object has this too."""
    homes: set[int]
    own: Attributes
    """What its home sees."""
    blank: Attributes
    """Its personal attributes as its constructor left them, if a user's work made it."""
    first_run: int | None = None
    briefed: set[str] = field(default_factory=set)
    outside: dict[int, tuple[object, Attributes]] = field(default_factory=dict)
    """The copy for the rest of the server, which must not keep the object alive."""


OUTSIDE = Place(has_user=False)
_PLACE: ContextVar[Place | None] = ContextVar("strands_place", default=None)
_THREAD = ContextVar("strands_thread", default=0)
_JOB: ContextVar[tuple[int, bool] | None] = ContextVar("strands_job", default=None)
"""Outside a turn: the key of the outermost run, and whether a turn gave it to a pool."""
_TRACED = tracing.create_key("strands_place")


def build(build_agent: Callable[[], Any], *, has_user: bool) -> list[Member]:
    """Makes this context a new place. Returns nothing unless it built an agent or a team."""
    _PLACE.set(place := Place(has_user))
    tracing.attach(tracing.set_value(_TRACED, place.key))  # which Strands carries into threads
    built = members(root) if isinstance(root := build_agent(), Runner) else []
    for part in (part for member in built if has_user for part in _parts(member.runner)):
        origin = None if isinstance(part, Plugin) else _origin(part)  # a cache may hold a plugin
        if origin and place.key in origin.homes and not origin.first_run:
            part.__class__ = kind_of(part)  # it is the turn's alone, and sharing would slow it
            del vars(part)[ORIGIN]
    return built


def share(runner: Runner) -> None:
    place, key = _here()
    has_user = not place or place.has_user
    for part in _parts(runner):
        if not _origin(part):
            own = _common(part)
            blank = _renewed({name: own[name] for name in own.keys() & PERSONAL if has_user})
            own[ORIGIN] = Origin(id(part), {key} if has_user else {key, OUTSIDE.key}, own, blank)
            part.__class__ = _per_place(kind_of(part))


def share_existing() -> list[Member]:
    """Returns those to save with sessions: the owner's globals, named by variable."""
    kinds = set(get_args(Runner))
    for each in gc.get_objects():  # a closure or a cache may be all that knows of it
        if not kinds.isdisjoint(type(each).__mro__) and "_plugin_registry" in vars(each):
            share(each)
    found: dict[Runner, Member] = {}
    for _, name, runner in sorted(_globals(), key=lambda each: each[:2]):
        found = {member.runner: member for member in members(runner, name)} | found
    return [member for member in found.values() if member.lasts and not managers_of(member.runner)]


def join_turn(runner: Runner, was_used: bool) -> str | None:
    """Returns why not, if this turn cannot have it to itself."""
    if not (origin := _origin(runner)):
        return f"An earlier turn has used it. {ANEW}" if was_used else None
    _before_run(runner, key := _here()[1])
    if key in origin.homes:
        return None if origin.first_run == key else IN_THREAD
    if managers_of(runner):
        return MANAGED
    return BRIEFED if _briefed(origin) - _changed(vars(runner), origin.blank) else None


@contextmanager
def outside_turn(runner: Runner) -> Iterator[None]:
    """A thread may serve many users from a queue, and nothing tells one job from the next."""
    (place, key), origin = _here(), _origin(runner)
    run, is_pooled = (key, False) if place else _JOB.get() or (_new_key(), _is_pooled())
    is_new = origin and not origin.first_run and (is_pooled or not _briefed(origin))
    if not (place or (origin and key in origin.homes and (is_new or origin.first_run == run))):
        raise MixesSessionsError(IN_THREAD)
    _before_run(runner, run)
    outer = _JOB.get()
    _JOB.set((run, is_pooled))
    try:
        yield
    finally:
        _JOB.set(outer)


def kind_of(part: object) -> type:
    """Its class, as its maker chose it."""
    return type(part).__mro__[type(part).__getattribute__ is _get]


def is_touched(part: object) -> bool:
    return id(part) in (_PLACE.get() or OUTSIDE).copies


def _here() -> tuple[Place | None, int]:
    """A thread that may work for a turn, without its context, has only a key: its starter's, or
    its own."""
    if place := _PLACE.get():
        return place, place.key
    if threads.party() is threads.APPLICATION:
        return OUTSIDE, OUTSIDE.key
    _THREAD.set(_THREAD.get() or _new_key())
    starter: Any = tracing.get_value(_TRACED)
    return None, starter or _THREAD.get()


def _is_pooled() -> bool:
    """A pool gives each job its submitter's key, where any other thread keeps its starter's."""
    callers = (frame.f_globals.get("__name__") for frame, _ in walk_stack(None))
    return bool(tracing.get_value(_TRACED)) and "concurrent.futures.thread" in callers


def _before_run(runner: Runner, run: int) -> None:
    """Its home goes on with attributes of its own, and leaves the others those to start from."""
    share(runner)  # it may have got more parts
    for part in _parts(runner):
        if (origin := _origin(part)) and _here()[1] in origin.homes and not origin.first_run:
            common = _common(part)
            origin.briefed, origin.first_run, origin.own = _briefed(origin), run, dict(common)
            common.update(_renewed(common) | origin.blank)


def _attributes(part: object) -> Attributes:
    if not (origin := _origin(part)):
        return _common(part)
    place, key = _here()
    if key in origin.homes and (place or origin.first_run != key):
        return origin.own
    # Nobody knows whose work a thread does, so its changes are dropped.
    copies = origin.outside if place is OUTSIDE else place.copies if place else {}
    if id(part) not in copies:
        copies.setdefault(id(part), (part, _renewed(_common(part) | origin.blank)))
    return copies[id(part)][1]


def _parts(runner: Runner) -> list[Any]:
    if not isinstance(runner, Agent):
        return [runner, *(runner.nodes.values() if isinstance(runner, Graph) else ())]
    gates = [g for g in runner._intervention_registry.handlers if vars(g).keys() & VERDICTS]
    tools = helper_tools(runner).values()
    return [runner, runner.conversation_manager, *gates, *remembering_plugins(runner), *tools]


def _globals() -> Iterator[tuple[bool, str, Runner]]:
    """First comes whether it is from a package apart from the server's."""
    for module in filter(is_owners, list(sys.modules)):
        is_apart = module.partition(".")[0] != __name__.partition(".")[0]
        for name, value in list(vars(sys.modules[module]).items()):
            inner: Any = [("", value)]
            if type(value) in (dict, list, tuple):
                inner = value.items() if isinstance(value, dict) else enumerate(value)
            for key, item in inner:
                if issubclass(type(item), Runner):
                    yield is_apart, f"{module}.{name}.{key}".removesuffix("."), item


def _briefed(origin: Origin) -> set[str]:
    return origin.briefed if origin.first_run else _changed(origin.own, origin.blank)


def _changed(own: Attributes, blank: Attributes) -> set[str]:
    def plain(value: Any) -> Any:
        value = getattr(value, "data", value)  # a steering context's
        return value.get() if isinstance(value, AgentState) else value

    return {name for name in blank if plain(own[name]) != plain(blank[name])}


def _renewed(old: Attributes) -> Attributes:
    return old | {name: RENEW[name](old[name]) for name in old.keys() & RENEW}


def _own_registry(own: Any) -> Any:
    own.registry, own.dynamic_tools = dict(own.registry), dict(own.dynamic_tools)
    return own


def _emptied(storage: InMemoryStorage) -> InMemoryStorage:
    return InMemoryStorage(storage._evict_after_turns)


def _common(part: object) -> Attributes:
    common: Attributes = object.__getattribute__(part, "__dict__")
    return common


def _origin(part: object) -> Origin | None:
    origin: Origin | None = _common(part).get(ORIGIN)
    return origin if origin and origin.of == id(part) else None


def _get(part: object, name: str) -> Any:
    if name == "__class__":  # which isinstance() reads, without using the object
        return type(part)
    own = _attributes(part)
    if name == "__dict__":
        return own
    return own[name] if name in own else object.__getattribute__(part, name)


def _set(part: object, name: str, value: Any) -> None:
    if name == "__class__" or isinstance(getattr(type(part), name, None), property):
        object.__setattr__(part, name, value)
    else:
        _attributes(part)[name] = value


@lru_cache  # bounded, since build_agent may define a class each time
def _per_place(kind: type) -> type:
    methods = {"__getattribute__": _get, "__setattr__": _set}
    return new_class(kind.__name__, (kind,), exec_body=lambda body: body.update(methods))
