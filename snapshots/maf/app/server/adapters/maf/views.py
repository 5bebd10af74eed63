"""The context as one run of one middleware sees it: with hooks of its own, and watched."""

import copy
from collections.abc import Callable
from typing import Any

from agent_framework import AgentContext, ChatContext

from .replays import Either, Replay


class View:
    def __init__(self, fields: dict[str, Any], stream: bool) -> None:
        for name, value in fields.items():
            if _is_hook(name):
                value = type(value)() if isinstance(value, list | bool) else None
            vars(self)[name] = list(value) if name == "messages" else value
        self._is_stream = stream
        self._has_asked = self._has_fetched = False
        self._result: Any = None
        self._given: Any = None

    @property
    def stream(self) -> bool:
        self._has_asked = True
        return self._is_stream

    @stream.setter
    def stream(self, stream: bool) -> None:
        self._is_stream = stream

    @property
    def result(self) -> Any:
        self._has_fetched = True
        return self._result

    @result.setter
    def result(self, result: Any) -> None:
        self._result = result

    def give(self, result: Any) -> None:
        self._result = self._given = result

    def left(self) -> Any:
        """The response or stream that the middleware ended with."""
        if type(result := self._result) is not Either:
            return result
        return result.replay if result is self._given else result.whole  # as from its cache

    def has_hooks(self) -> bool:
        return any(value for name, value in vars(self).items() if _is_hook(name))

    def has_acted(self) -> bool:
        is_read = self._given.is_read if type(self._given) is Replay else "content" in self._uses()
        return is_read or self.has_hooks() or self._result is not self._given

    def other_forms(self) -> list[Callable[[Any], Any]]:
        """Those that it may have looked for, when it has left the response alone."""
        is_stream_wanted = self._has_asked or "type" in self._uses()
        # `type(result)` cannot be watched, so any result that was fetched may have been tested.
        return [Replay] * is_stream_wanted + [copy.copy] * self._has_fetched

    def _uses(self) -> set[str]:
        return self._given.uses if type(self._given) is Either else set()


class AgentView(View, AgentContext):
    pass


class ChatView(View, ChatContext):
    pass


def share(source: Any, target: Any) -> None:
    """What middleware passes to the next, such as messages and options."""
    for name, value in vars(source).items():
        if not name.startswith(("_", "stream", "result")):
            vars(target)[name] = value


def _is_hook(name: str) -> bool:
    return name.startswith(("stream_", "_stream_"))
