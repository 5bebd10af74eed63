"""The framework's private names, behind functions. patches.py lists them."""

import inspect
from collections.abc import Callable
from importlib import import_module
from typing import Any

from agent_framework import Message, ResponseStream

from .patches import ENCODING

_tools: Any = import_module("agent_framework._tools")
_middleware: Any = import_module("agent_framework._middleware")


def wrapped_agent(tool: Any) -> Any:
    """The agent behind `as_tool()`, or None: other tools lack the name."""
    return getattr(tool, "_wrapped_agent", None)


def shares_session(tool: Any) -> bool:
    return bool(inspect.getclosurevars(tool.func).nonlocals["propagate_session"])


def source_of(message: Message) -> str | None:
    """The provider that added a message, if one did."""
    source: str | None = message.additional_properties.get("_attribution", {}).get("source_id")
    return source


def is_about_arguments(error: Exception) -> bool:
    """Whether the framework raised it to itself, before the tool began."""
    return isinstance(
        error,
        _tools._FunctionArgumentValidationError | _tools._FunctionArgumentsChangedAfterApproval,
    )


def by_kind(middleware: Any) -> list[tuple[str, Any]]:
    """It, or the parts of a bundle, each with its kind: agent, chat or function."""
    kinds: dict[str, list[Any]] = _middleware.categorize_middleware([middleware])
    return [(kind, each) for kind, found in kinds.items() for each in found]


async def with_hooks(context: Any, stream: ResponseStream[Any, Any]) -> Any:
    """The stream with all the hooks and gates that middleware has put on its context."""

    async def give(context: Any, _: Any) -> None:
        context.result = stream

    return await _middleware.AgentMiddlewarePipeline(give).execute(context, None)


def add_last_hook(stream: Any, hook: Callable[[Any], None]) -> None:
    """Once a stream with gates has begun, it takes none in the public way."""
    stream._transform_hooks.append(hook)


def is_used(stream: ResponseStream[Any, Any]) -> bool:
    """Whether it has been read, or given any hook or gate. Each is kept in a list."""
    return any(value for value in vars(stream).values() if isinstance(value, list))


def allow_steps(workflow: Any, steps: int) -> None:
    """The most that it may have taken when it ends. It never lowers the number."""
    workflow._runner._max_iterations = max(workflow._runner._max_iterations, steps)


def encode(value: Any) -> Any:
    return import_module(ENCODING).encode_checkpoint_value(value)


def decode(value: Any, classes: frozenset[str]) -> Any:
    """Makes no object but of the framework's classes, plain ones and these."""
    return import_module(ENCODING).decode_checkpoint_value(value, allowed_types=classes)


def judge_from(executor: Any, start: int) -> None:
    """Hide the first messages from a team's termination condition."""
    if condition := executor._termination_condition:
        executor._termination_condition = lambda conversation: condition(conversation[start:])
