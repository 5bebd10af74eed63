"""Chooses the store that a graph's nodes and tools get."""

import re
from typing import Any

from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from pydantic_core import to_jsonable_python

from ...core.context import current_turn
from ...core.errors import StartupError
from ...core.memory import NO_MEMORY
from ..contract import Setup
from . import configurable
from .sharing import DefaultsApart, StoreError

SHARED = f"All users would share an InMemoryStore, never saved. {NO_MEMORY}"
NO_STORE = f"The graph seems to use a store, and was compiled without one. {NO_MEMORY}"
IS_THE_USER = re.compile("(user|customer|member|owner)_?(id|name)?|(user_?)?email", re.I)


class Stores:
    def __init__(self, parts: list[Any], helpers: list[Any], setup: Setup) -> None:
        self._root, self._memory = parts[0], setup.memory
        self._defaults = None if setup.context else _defaults(self._root.context_schema)
        if not self._memory and any(isinstance(graph.store, InMemoryStore) for graph in parts):
            raise StartupError(SHARED)
        for graph in parts + helpers if self._memory else ():
            self.admit(graph.store)

    def for_turn(self, context: Any) -> Any:
        if self._root.store is None:
            return self._memory and self._memory.UserStore()
        return self.apart(self._root.store, context)

    def apart(self, store: BaseStore, context: Any) -> BaseStore:
        defaults = self._defaults
        if defaults is None:  # the owner fills the context, but may have passed over the user
            left = configurable.left_at_default(context, self._root.context_schema)
            user = current_turn().user
            defaults = {k: v for k, v in left.items() if IS_THE_USER.fullmatch(k) and v != user}
        is_shared = not isinstance(store, InMemoryStore | DefaultsApart)
        return DefaultsApart(store, defaults) if defaults and is_shared else store

    def admit(self, store: BaseStore | None) -> None:
        """A helper's store may come to light only when the helper runs."""
        if isinstance(store, InMemoryStore):
            if not self._memory:
                raise StoreError("turn_failed", SHARED)
            self._memory.bind(store)

    def refuse_if_missed(self, error: Exception, in_tool: bool) -> None:
        """The store stays None, since some graphs test for that and do without."""
        if self._memory or self._root.store is not None:
            return
        on_none = isinstance(error, AttributeError) and error.obj is None
        method = str(getattr(error, "name", "")) if on_none else ""
        # In a tool, `None.get` is as likely a slip with a dict, which must not end the turn.
        if in_tool and method == "get":
            error.add_note(NO_STORE)
        elif method in vars(BaseStore) or str(error).startswith("Cannot inject store"):
            raise StoreError("turn_failed", NO_STORE) from error


def _defaults(schema: Any) -> dict[str, Any]:
    try:
        defaults = to_jsonable_python(schema(), fallback=str) if schema else {}
    except (TypeError, ValueError):
        raise StartupError(
            "The graph's context_schema has required fields. Fill them in your main.py, as in "
            "create_app(build_agent, context=lambda turn: Context(user_id=turn.user))."
        ) from None
    return defaults if isinstance(defaults, dict) else {}
