"""Gives a ticket to each model call that no agent makes."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, closing
from functools import partial, wraps
from typing import Any, cast

from strands.models import Model

from ...providers.calls import ticket
from .scope import SCOPE


def wrap_models(kind: Any = Model) -> None:
    """A tool, a summariser or a classifier may ask a model with no agent around it."""
    for name in {"stream", "structured_output"} & vars(kind).keys():
        setattr(kind, name, _with_ticket(getattr(kind, name)))
    if "_compact" in vars(kind):
        kind._compact = _counted(kind._compact)
    for each in kind.__subclasses__():
        wrap_models(each)
    if kind is Model:
        cast(Any, Model).__init_subclass__ = classmethod(_when_defined)


def _when_defined(kind: Any, /, **options: Any) -> None:
    super(Model, kind).__init_subclass__(**options)
    wrap_models(kind)


def _with_ticket(method: Any) -> Any:
    @wraps(method)
    def ask(*arguments: Any, **options: Any) -> Any:
        start = partial(method, *arguments, **options)
        return scope.ticketed(_late(start)) if (scope := SCOPE.get()) and not ticket() else start()

    return ask


async def _late(start: Any) -> AsyncGenerator[Any, None]:
    """Under the ticket, so that a method which only calls another takes no second one."""
    async with aclosing(start()) as events:
        async for event in events:
            yield event


def _counted(compact: Any) -> Any:
    """Anthropic's own summary is no ordinary reply, so its request is left unread."""

    @wraps(compact)
    async def ask(*arguments: Any, **options: Any) -> Any:
        if not (scope := SCOPE.get()):
            return await compact(*arguments, **options)
        with closing(scope.run.model_call("model", helper=True)) as call:
            if usage := (summary := await compact(*arguments, **options)).usage:
                call.count(usage["inputTokens"], usage["outputTokens"])
            return summary

    return ask
