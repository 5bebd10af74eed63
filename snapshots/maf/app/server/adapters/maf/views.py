"""The context as one run of one middleware sees it: with hooks of its own, and watched."""

import copy
from typing import Any
from weakref import WeakValueDictionary

from agent_framework import AgentContext, AgentResponse, ChatContext, ChatResponse, ResponseStream

from . import private
from .replays import Replay, Response


class Use:
    """What the middleware has done."""

    has_looked = False
    """It may have told the form. `type(result)` cannot be watched, so any fetch counts."""
    has_asked = False
    """For the form, by `context.stream` or an `isinstance` that failed."""
    has_read = False
    """An attribute of the whole response."""
    has_acted = False
    has_only_read = False


_uses: WeakValueDictionary[int, Use] = WeakValueDictionary()
"""By the `id()` of a whole response that middleware is holding."""


class View:
    def __init__(self, fields: dict[str, Any], stream: bool, use: Use) -> None:
        for name, value in fields.items():
            if _is_hook(name):
                value = type(value)() if isinstance(value, list | bool) else None
            vars(self)[name] = list(value) if name == "messages" else value
        self._is_stream, self._use = stream, use
        self._result: Any = None
        self._given: Any = None

    @property
    def stream(self) -> bool:
        self._use.has_looked = self._use.has_asked = True
        return self._is_stream

    @stream.setter
    def stream(self, stream: bool) -> None:
        self._is_stream = stream

    @property
    def result(self) -> Any:
        self._use.has_looked = True
        return self._result

    @result.setter
    def result(self, result: Any) -> None:
        self._result = result

    def give(self, response: Response | None) -> None:
        """The result of `call_next`, in this view's form."""
        _uses.pop(id(self._given), None)
        given = response and (Replay(response).stream if self._is_stream else copy.copy(response))
        self._result = self._given = given
        _uses[id(given)] = self._use

    def close(self) -> Any:
        """The response or stream that the middleware ended with."""
        _uses.pop(id(self._given), None)
        is_used = isinstance(self._given, ResponseStream) and private.is_used(self._given)
        is_replaced = self._result is not self._given
        has_changed = is_used or is_replaced or self.has_hooks()
        self._use.has_acted = self._use.has_read or has_changed
        self._use.has_only_read = self._use.has_read and not has_changed
        return self._result

    def has_hooks(self) -> bool:
        return any(value for name, value in vars(self).items() if _is_hook(name))


class AgentView(View, AgentContext):
    pass


class ChatView(View, ChatContext):
    pass


def share(source: Any, target: Any) -> None:
    """What middleware passes to the next, such as messages and options."""
    for name, value in vars(source).items():
        if not name.startswith(("_", "stream", "result")):
            vars(target)[name] = value


def watch_responses() -> None:
    """On the classes themselves: a subclass or a proxy would fail a test of the exact type."""
    for kind in (AgentResponse, ChatResponse):
        patched: Any = kind
        patched.__getattribute__ = _watched


def _watched(response: object, name: str) -> Any:
    value = object.__getattribute__(response, name)
    if use := _uses.get(id(response)):
        use.has_asked |= name == "__class__"
        use.has_read |= name != "__class__"
    return value


def _is_hook(name: str) -> bool:
    return name.startswith(("stream_", "_stream_"))
