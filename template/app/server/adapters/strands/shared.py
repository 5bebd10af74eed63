"""Lets all sessions use one agent or team, such as one made at module level.

Such an object holds its conversation in its attributes. Here each turn gets its own copy of them,
so the owner's code can still call, read and change the object that it made. Outside a turn the
object has the attributes that every turn starts from.
"""

import copy
import sys
import threading
from collections.abc import Callable, Iterable
from functools import cache
from types import new_class
from typing import Any

from strands import Agent
from strands.agent.state import AgentState
from strands.multiagent.graph import GraphNode
from strands.telemetry import EventLoopMetrics
from strands.vended_interventions.hitl import HumanInTheLoop
from strands.vended_plugins.steering import SteeringHandler

from .members import Member, Runner, members, memory_of, plugin_of
from .origins import TURN, Turn, outside_job
from .private import AgentAsTool

Attributes = dict[str, Any]
PERSONAL = "messages", "state", "shared_context", "_system_prompt_content"
"""What a tool may fill with a user's words before it runs an agent or a team."""
# Kept among an object's common attributes.
START, SET_UP = "_server_start", "_server_set_up"


def share(member: Member, is_new: bool = False) -> None:
    parts = _parts(member.runner)
    if isinstance(member.holder, (AgentAsTool, GraphNode)):
        parts.append(member.holder)
    for part in parts:
        if not is_shared(part):
            part.__class__ = _per_turn(part.__class__)
            if turn := TURN.get():
                turn.own[id(part)] = part
                turn.unfinished |= {id(part): part} if is_new else {}


def finish_setup(turn: Turn, runner: Runner) -> None:
    for part in _parts(runner):
        _finish(turn, part)


def end_turn(turn: Turn) -> None:
    for part in list(turn.unfinished.values()):
        _finish(turn, part)
    turn.own.clear()


def lacks_setup(runner: Runner) -> bool:
    """Whether the turn that made it gave it something personal that this turn has not."""
    wanted = _common(runner).get(SET_UP)
    return bool(wanted and wanted - _changed(runner))


def keep_start(runner: Runner) -> None:
    """It is about to hold a conversation outside any turn, which turns must not start from."""
    for common in map(_common, filter(is_shared, _parts(runner))):
        if START not in common:
            common[START] = _renewed(common)


def is_shared(part: object) -> bool:
    return type(part).__getattribute__ is _get


def kind_of(part: object) -> type:
    """Its class, as its maker chose it."""
    return type(part).__mro__[is_shared(part)]


def is_touched(part: object) -> bool:
    return (turn := TURN.get()) is not None and id(part) in turn.copies


def keeps_more(runner: Runner) -> bool:
    """Whether it has a user's words anywhere that cannot be copied for each turn."""
    return isinstance(runner, Agent) and bool(
        runner.context_manager
        or runner._session_manager
        or plugin_of(runner, SteeringHandler)
        or memory_of(runner)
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
    "_classified_verdicts": dict,
    "_concurrency": lambda old: type(old)(old.mode),
    "_interrupt_state": copy.deepcopy,
    "_lock": lambda _: threading.Lock(),
    "_model_state": copy.deepcopy,
    "_resume_next_nodes": list,
}


def _renewed(attributes: Attributes) -> Attributes:
    renewed = {
        name: renew(attributes[name]) for name, renew in _RENEW.items() if name in attributes
    }
    return attributes | renewed


def _common(part: object) -> Attributes:
    common: Attributes = object.__getattribute__(part, "__dict__")
    return common


def _attributes(part: object) -> Attributes:
    if not (turn := TURN.get()):
        if not (job := outside_job()):
            return _common(part)
        # Nobody knows whose work such a thread does, so its changes are dropped.
        turn = job if isinstance(job, Turn) and id(part) in job.own else Turn()
    if id(part) not in turn.copies:
        common = _common(part)
        turn.copies.setdefault(id(part), (part, _renewed(common.get(START, common))))
    return turn.copies[id(part)][1]


def _parts(runner: Runner) -> list[Any]:
    if not isinstance(runner, Agent):
        return [runner]
    handlers = runner._intervention_registry.handlers
    # One that has a classifier remembers its verdicts by call id, which sessions may have alike.
    gates = [each for each in handlers if isinstance(each, HumanInTheLoop) and each._classifier]
    return [runner, runner.conversation_manager, *gates]


def _finish(turn: Turn, part: object) -> None:
    """It may be in a cache, so later turns get what its maker has done to it, unless personal."""
    if turn.unfinished.pop(id(part), None) is not None:
        shown = {name: value for name, value in _attributes(part).items() if name not in PERSONAL}
        _common(part).update(_renewed(shown), **{SET_UP: _changed(part)})


def _changed(part: object) -> set[str]:
    def plain(value: Any) -> Any:
        return value.get() if isinstance(value, AgentState) else value

    own, common = _attributes(part), _common(part)
    return {name for name in PERSONAL if plain(own.get(name)) != plain(common.get(name))}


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
