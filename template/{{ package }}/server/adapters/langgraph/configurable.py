"""What a graph's `config["configurable"]` holds: the caller, and the owner's context."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

from pydantic import BaseModel

from ...core.context import LOCAL_USER, TurnContext

RESERVED = ("__", "checkpoint_", "thread_id", "run_id")


@dataclass(frozen=True)
class User:
    """As LangGraph's own server describes one. It is `runtime.server_info.user` too."""

    identity: str
    display_name: str
    is_authenticated: bool = True
    permissions: tuple[str, ...] = ()

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]

    def __contains__(self, key: str) -> bool:
        return key in vars(self)

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def get(self, key: str, default: Any = None) -> Any:
        return vars(self).get(key, default)


def thread(turn: TurnContext) -> dict[str, str]:
    """Graphs use it as a namespace, and two users may choose one session id."""
    return {"thread_id": json.dumps([turn.user, turn.session_id])}


def values(turn: TurnContext, context: Any, graph: Any) -> dict[str, Any]:
    """A field that is left at its default gives way to the graph's own `with_config`."""
    bound = (graph.config or {}).get("configurable", {})
    yielding = bound.keys() & left_at_default(context, graph.context_schema).keys()
    given = {
        name: value
        for name, value in _fields(context).items()
        if name not in yielding and not str(name).startswith(RESERVED)
    }
    return given | {
        "user_id": turn.user,
        "langgraph_auth_user_id": turn.user,
        "langgraph_auth_user": User(turn.user, turn.user, turn.user != LOCAL_USER),
    }


def left_at_default(context: Any, schema: Any) -> dict[str, Any]:
    """The fields whose plain value is the one that the context's class gives them."""
    kind = schema if isinstance(context, Mapping) else type(context)
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        defaults = {name: field.default for name, field in kind.model_fields.items()}
    else:
        defaults = (
            {field.name: field.default for field in fields(kind)} if is_dataclass(kind) else {}
        )
    given = _fields(context)
    return {
        name: default
        for name, default in defaults.items()
        if isinstance(default, str | int | float | None) and given.get(name, default) == default
    }


def _fields(context: Any) -> Mapping[str, Any]:
    if is_dataclass(context):
        return {field.name: getattr(context, field.name) for field in fields(context)}
    return context if isinstance(context, Mapping) else getattr(context, "__dict__", {})
