"""Keeps users apart in what a graph shares between threads: stores, caches and helpers' savers."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any

from langgraph.cache.base import BaseCache, FullKey, Namespace
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.base import BaseStore, GetOp, Op, PutOp, Result, SearchOp

from ...core.context import LOCAL_USER
from ...core.errors import ApiError
from ..threads import turn_served

NAMES_A_USER = re.compile("user|customer|account|member|client|owner|tenant|email", re.I)
SHARED_DEFAULT = (
    "The agent files its store under the default of the context's `{field}`, which all users "
    "would share. Pass create_app(context=...), to say what it is for each turn."
)
SAVER_METHODS = ("get_tuple", "list", "put", "put_writes", "get_delta_channel_history")
UNSTORED: ContextVar[Collection[str]] = ContextVar("langgraph_unstored")
"""The keys of `configurable` that hold the turn's caller and context."""


class StoreError(ApiError):
    """The store cannot serve this caller. Even inside a tool, it fails the turn."""


def _user() -> str | None:
    """The caller, if the server tells callers apart."""
    turn = turn_served()
    return turn[0] if turn and turn[0] != LOCAL_USER else None


def _has_word(text: str, word: str) -> bool:
    return bool(word and re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", text))


def _own(name: str, user: str) -> str:
    """In hexadecimal, since a store's labels may not have every character."""
    return f"{name.removesuffix(mark := f'@{user.encode().hex()}')}{mark}"


class DefaultsApart(BaseStore):
    """The owner's store, when nobody fills the context: there `user_id="guest"` is everyone."""

    def __init__(self, store: BaseStore, defaults: Mapping[str, Any]) -> None:
        self.supports_ttl, self.ttl_config = store.supports_ttl, store.ttl_config
        self._store = store
        self._defaults = {field: str(value) for field, value in defaults.items()}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return self._store.batch([self._apart(op) for op in ops])

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await self._store.abatch([self._apart(op) for op in ops])

    def _apart(self, op: Op) -> Op:
        if not (user := _user()) or not isinstance(op, GetOp | PutOp | SearchOp):
            return op
        labels, key = (op.namespace_prefix, None) if isinstance(op, SearchOp) else op[:2]
        for field, default in self._defaults.items():
            own = tuple(_own(each, user) if _has_word(each, default) else each for each in labels)
            if NAMES_A_USER.search(field):
                labels, key = own, _own(default, user) if key == default else key
            elif (own != labels or key == default) and user not in (*op[0], key):
                # It may just as well be meant for everyone.
                raise StoreError("turn_failed", SHARED_DEFAULT.format(field=field))
        if isinstance(op, SearchOp):
            return op._replace(namespace_prefix=labels)
        return op._replace(namespace=labels, key=key or op.key)


class UserCache(BaseCache[Any]):
    """A node's cache key is made from its input, which does not say who asked."""

    def __init__(self, cache: BaseCache[Any]) -> None:
        super().__init__(serde=cache.serde)
        self._cache = cache

    def get(self, keys: Sequence[FullKey]) -> dict[FullKey, Any]:
        own = {_cache_key(key): key for key in keys}
        return {own[key]: value for key, value in self._cache.get(list(own)).items()}

    async def aget(self, keys: Sequence[FullKey]) -> dict[FullKey, Any]:
        own = {_cache_key(key): key for key in keys}
        return {own[key]: value for key, value in (await self._cache.aget(list(own))).items()}

    def set(self, pairs: Mapping[FullKey, tuple[Any, int | None]]) -> None:
        self._cache.set({_cache_key(key): value for key, value in pairs.items()})

    async def aset(self, pairs: Mapping[FullKey, tuple[Any, int | None]]) -> None:
        await self._cache.aset({_cache_key(key): value for key, value in pairs.items()})

    def clear(self, namespaces: Sequence[Namespace] | None = None) -> None:
        self._cache.clear(namespaces)

    async def aclear(self, namespaces: Sequence[Namespace] | None = None) -> None:
        await self._cache.aclear(namespaces)


def _cache_key(key: FullKey) -> FullKey:
    return (key[0], _own(key[1], user)) if (user := _user()) else key


def untraced(metadata_of: Callable[[Any], Any], config: Any) -> dict[str, Any] | None:
    return _storable(metadata_of(config)) or None


def _storable(values: Mapping[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in (values or {}).items() if name not in UNSTORED.get(())}


def keep_threads_apart(saver: BaseCheckpointSaver[Any]) -> None:
    """For a helper that keeps threads of its own: a fixed `thread_id` would be everyone's."""
    for name in (*SAVER_METHODS, *(f"a{name}" for name in SAVER_METHODS)):
        if not isinstance(method := getattr(saver, name), partial):
            setattr(saver, name, partial(_in_own_thread, method, isinstance(saver, InMemorySaver)))


def _in_own_thread(
    method: Callable[..., Any], is_in_memory: bool, config: Any, *rest: Any, **options: Any
) -> Any:
    if (turn := turn_served()) and config:
        # A checkpointer copies the values of both into a checkpoint's metadata.
        kept, metadata = _storable(config["configurable"]), _storable(config.get("metadata"))
        thread, user = str(kept["thread_id"]), _user()
        if user and not _has_word(thread, user):
            kept["thread_id"] = _own(thread, user)
        elif not user and is_in_memory:  # with no users, only sessions tell people apart
            kept["thread_id"] = _own(thread, turn[1])
        config = config | {"configurable": kept, "metadata": metadata}
    return method(config, *rest, **options) if rest else method(config=config, **options)
