"""Lifts Strands' default limits, so that the server's are the ones that end a long job."""

import math
import sys
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import wraps
from inspect import signature
from typing import Any
from weakref import WeakKeyDictionary

from strands.multiagent import Swarm

UNLIMITED = {
    "max_handoffs": sys.maxsize,
    "max_iterations": sys.maxsize,
    "execution_timeout": math.inf,
    "node_timeout": None,
}
DEFAULTS = {name: signature(Swarm).parameters[name].default for name in UNLIMITED}
chosen: WeakKeyDictionary[Swarm, set[str]] = WeakKeyDictionary()
"""The options that each was made with."""
Cycles = Callable[..., AsyncGenerator[Any, None]]


def lift(swarm: Swarm) -> None:
    for name, default in DEFAULTS.items():
        if getattr(swarm, name) == default and name not in chosen.get(swarm, ()):
            setattr(swarm, name, UNLIMITED[name])


def as_loop(recurse: Cycles) -> Cycles:
    """Each cycle ends by calling the next, which would reach Python's limit after about 300."""
    wants_more: dict[int, bool] = {}

    @wraps(recurse)
    async def cycles(*arguments: Any, **options: Any) -> AsyncGenerator[Any, None]:
        key = id(options.get("structured_output_context") or options)  # new for each run
        is_within = key in wants_more
        wants_more[key] = True
        if is_within:
            return
        try:
            while wants_more[key]:
                wants_more[key] = False
                async with aclosing(recurse(*arguments, **options)) as events:
                    async for event in events:
                        yield event
        finally:
            del wants_more[key]

    return cycles
