"""By default the SDK uploads every conversation to OpenAI, whoever provides the model."""

import os
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from agents.tracing import get_trace_provider, set_tracing_disabled

from ...core import process
from .. import threads


def keep_turns_out() -> None:
    """With whatever a turn's tools trace. The application's other runs are traced as before."""
    if os.environ.get("OPENAI_AGENTS_DISABLE_TRACING", "").lower() not in ("0", "false"):
        threads.follow_work()
        _disable_in_turns(get_trace_provider())
        if process.is_borrowed():  # it has no such runs
            set_tracing_disabled(True)


@cache
def _disable_in_turns(provider: Any) -> None:
    provider.create_trace = partial(_create, provider.create_trace)
    provider.create_span = partial(_create, provider.create_span)


def _create(create: Callable[..., Any], *given: Any, **options: Any) -> Any:
    return create(*given, **(options | {"disabled": True} if threads.turn_served() else options))
