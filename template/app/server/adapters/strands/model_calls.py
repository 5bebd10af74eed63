"""Gives a ticket to each model call that no agent makes."""

from functools import wraps
from typing import Any

from strands.models import Model

from ...providers.calls import ticket
from .scope import SCOPE


def wrap_models(kind: Any = Model) -> None:
    """A tool, a summariser or a classifier may ask a model with no agent around it."""
    for name in {"stream", "structured_output"} & vars(kind).keys():
        setattr(kind, name, _with_ticket(getattr(kind, name)))
    for each in kind.__subclasses__():
        wrap_models(each)
    if kind is Model:
        kind.__init_subclass__ = classmethod(_when_defined)


def _when_defined(kind: Any, **options: Any) -> None:
    super(Model, kind).__init_subclass__(**options)
    wrap_models(kind)


def _with_ticket(method: Any) -> Any:
    @wraps(method)
    def ask(*arguments: Any, **options: Any) -> Any:
        events = method(*arguments, **options)
        return scope.ticketed(events) if (scope := SCOPE.get()) and not ticket() else events

    return ask
