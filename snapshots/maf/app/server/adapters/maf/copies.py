"""A workflow keeps its conversation in its own objects, so no two sessions may run the same one."""

import copy
import gc
from collections import deque
from collections.abc import Callable
from dataclasses import is_dataclass
from enum import Enum
from functools import cache, wraps
from types import MethodType
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary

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

from ...core.context import current_turn
from .executors import executors
from .limits import lift_steps
from .scope import SCOPE
from .sharing import check_session

T = TypeVar("T")
MACHINERY = ("agent_framework._workflows", "agent_framework_orchestrations")
HOOKS = (AgentMiddleware, ChatMiddleware, ContextProvider, FunctionMiddleware)
_unused: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
"""For a workflow that a session or the owner's own code has run, a copy from before that."""
_owners: WeakKeyDictionary[Any, tuple[str, str] | None] = WeakKeyDictionary()
"""The user and session that may run the workflow itself."""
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
    """For those that tools run. One that exists at start-up is nobody's: each turn gets a copy."""
    _wrap_runs()
    for found in gc.get_objects():  # a tool's body may be all that knows of it
        if issubclass(type(found), Workflow | WorkflowAgent):
            _owners[found] = None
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
        if scope := SCOPE.get():
            session = current_turn().user, current_turn().session_id
            check_session(scope, kwargs.get("session"))
            if workflow not in _owners and _has_shared_step(workflow):
                _owners[workflow] = None
            if workflow not in _owners:
                _owners[workflow], _unused[workflow] = session, fresh(workflow)
            elif _owners[workflow] != session:
                if workflow not in scope.copies:
                    scope.copies[workflow] = own_copy(_unused.get(workflow, workflow))
                workflow = scope.copies[workflow]
            if isinstance(workflow, Workflow):
                lift_steps(workflow, scope.run)
        elif workflow in _owners and workflow not in _unused:
            _unused[workflow] = fresh(workflow)
        return run(workflow, *args, **kwargs)

    return separated


def _has_shared_step(made: Workflow | WorkflowAgent) -> bool:
    workflow = made.workflow if isinstance(made, WorkflowAgent) else made
    return any(id(step) in _shared_steps for step in executors(workflow))


def own_copy(workflow: T) -> T:
    """A fresh copy that only the running turn knows."""
    done: dict[int, Any] = {}
    copied = fresh(workflow, done)
    for part in done.values():
        if isinstance(part, Workflow | WorkflowAgent):
            _owners[part] = current_turn().user, current_turn().session_id
    return copied
