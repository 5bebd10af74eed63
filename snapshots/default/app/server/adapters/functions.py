"""A workflow in plain code, for the frameworks that have no object to hold one."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any

from ..core.errors import ApiError


def takes_prompt(given: Any) -> bool:
    """Only by that name, since a builder's other parameter must never get a user's text."""
    parameters = inspect.signature(given).parameters.values() if inspect.isfunction(given) else ()
    return [each.name for each in parameters if each.default is each.empty] == ["prompt"]


async def call(function: Callable[..., Any], prompt: str, kinds: Any) -> Any:
    """`kinds` are the framework's classes of agent."""
    output = await asyncio.to_thread(function, prompt=prompt)
    output = await output if inspect.isawaitable(output) else output
    if isinstance(output, kinds):
        problem = f"{function.__name__}() takes a `prompt`, so it must return the answer."
        raise ApiError("turn_failed", f"{problem} One that builds an agent takes no arguments.")
    return output
