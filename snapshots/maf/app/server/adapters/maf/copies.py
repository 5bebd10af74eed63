"""A workflow keeps its conversation in its own objects, so no two sessions may run the same one."""

import copy
import gc
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import is_dataclass
from enum import Enum
from functools import cache, wraps
from types import MethodType
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

from agent_framework import (
    AgentMiddleware,
    AgentSession,
    BaseAgent,
    ChatMiddleware,
    ContextProvider,
    Executor,
    FunctionExecutor,
    FunctionMiddleware,
    Workflow,
    WorkflowAgent,
)
from pydantic import BaseModel

from .. import threads
from .executors import executors
from .limits import lift_steps
from .scope import SCOPE
from .sharing import check_session

T = TypeVar("T")
MACHINERY = ("agent_framework._workflows", "agent_framework_orchestrations")
HOOKS = (AgentMiddleware, ChatMiddleware, ContextProvider, FunctionMiddleware)
_unused: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
"""For a workflow that a session or the owner's own code has run, a copy from before that."""
_owners: WeakKeyDictionary[Any, Hashable] = WeakKeyDictionary()
"""The `threads.party` that may run the workflow itself."""
_stand_ins: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
"""What the application runs, where a turn came first."""
_copies: WeakSet[Any] = WeakSet()
_shared_steps: WeakValueDictionary[int, Executor] = WeakValueDictionary()
"""Those that existed at start-up and can hold state, by identity."""


def fresh(original: T, done: dict[int, Any] | None = None) -> T:
    """A copy of a workflow with its executors, agents and data. Clients and tools stay shared."""
    if isinstance(original, Workflow | WorkflowAgent):
        original = _unused.get(original, original)
    value: Any = original
    done = {} if done is None else done
    if id(value) in done:
        value = done[id(value)]
    elif isinstance(value, MethodType):
        value = MethodType(value.__func__, fresh(value.__self__, done))
    elif type(value) is tuple:
        value = tuple(fresh(item, done) for item in value)
    elif isinstance(value, dict | list | set | deque) or _holds_state(value):
        value = done[id(original)] = copy.copy(value)
        if isinstance(value, list | deque):
            for index in range(len(value)):
                value[index] = fresh(value[index], done)
        else:
            fields = value if isinstance(value, dict) else getattr(value, "__dict__", {})
            for name, item in list(fields.items()):
                fields[name] = fresh(item, done)
    copied: T = value
    return copied


def _holds_state(value: Any) -> bool:
    if isinstance(value, type | Enum):
        return False
    if any(base.__module__.startswith(MACHINERY) for base in type(value).__mro__):
        return True
    is_data = is_dataclass(value) or isinstance(value, BaseModel)
    return isinstance(value, BaseAgent | AgentSession) or (is_data and not isinstance(value, HOOKS))


def separate_workflows() -> None:
    """For those that tools run. One that exists at start-up is the application's: turns get copies."""
    threads.follow_work()
    _wrap_runs()
    for found in gc.get_objects():  # a tool's body may be all that knows of it
        if issubclass(type(found), Workflow | WorkflowAgent):
            _owners[found] = threads.APPLICATION
        elif issubclass(type(found), Executor) and type(found) is not FunctionExecutor:
            _shared_steps[id(found)] = found


@cache
def _wrap_runs() -> None:
    for kind in (Workflow, WorkflowAgent):
        patched: Any = kind
        patched.run = _separated(patched.run)


def _separated(run: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(run)
    def separated(workflow: Any, *args: Any, **kwargs: Any) -> Any:
        scope, party = SCOPE.get(), _party()
        if scope:
            check_session(scope, kwargs.get("session"))
        if workflow not in _owners:
            _owners[workflow] = threads.APPLICATION if _has_shared_step(workflow) else party
        if _owners[workflow] != party:
            copies = scope.copies if scope else _stand_ins if party is threads.APPLICATION else {}
            if workflow not in copies:
                copies[workflow] = own_copy(workflow)
            workflow = copies[workflow]
        elif workflow not in _unused and workflow not in _copies:
            _unused[workflow] = fresh(workflow)
        if scope and isinstance(workflow, Workflow):
            lift_steps(workflow, scope.run)
        return run(workflow, *args, **kwargs)

    return separated


def _party() -> Hashable:
    return threads.party() or threads.APPLICATION


def _has_shared_step(made: Workflow | WorkflowAgent) -> bool:
    workflow = made.workflow if isinstance(made, WorkflowAgent) else made
    return any(id(step) in _shared_steps for step in executors(workflow))


def own_copy(workflow: T) -> T:
    """A fresh copy that only the running turn, or the application, knows."""
    done: dict[int, Any] = {}
    copied = fresh(workflow, done)
    for part in done.values():
        if isinstance(part, Workflow | WorkflowAgent):
            _owners[part] = _party()
            _copies.add(part)
    return copied
