"""For looking over the owner's agent at start-up."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

T = TypeVar("T")
PROVIDER_HISTORY = ("conversation", "conversation_id", "previous_response_id")


def walk(root: T, helpers: Callable[[T], Iterable[T]]) -> Iterator[T]:
    """An agent and all that it leads to, each once, every agent before its helpers."""
    seen: dict[int, T] = {}
    stack = [root]
    while stack:
        if id(agent := stack.pop()) not in seen:
            seen[id(agent)] = agent
            yield agent
            stack += reversed(list(helpers(agent)))


def fixed_history(*options: Mapping[str, Any] | None) -> str | None:
    """Why these options of a model cannot be served, if they name a history at the provider."""
    for given in filter(None, options):
        for name in filter(given.get, PROVIDER_HISTORY):
            return (
                f"Its model has a fixed `{name}`, so all sessions would share one history. "
                "Remove it: the server keeps each session's history."
            )
        if problem := fixed_history(given.get("extra_body"), given.get("model_kwargs")):
            return problem
    return None
