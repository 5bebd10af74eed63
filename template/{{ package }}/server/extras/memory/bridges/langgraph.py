"""LangGraph's `BaseStore`, over the memory of the turn's user."""

import asyncio
import sys
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from langgraph.store.base import GetOp, ListNamespacesOp, Op, PutOp, Result, SearchItem, SearchOp
from langgraph.store.memory import InMemoryStore
from pydantic_core import to_jsonable_python

from ....adapters.langgraph.sharing import StoreError
from ....core.context import CURRENT, current_turn
from ....core.errors import ApiError, StartupError
from ....core.memory import Item, Memory, Namespace
from ..search import words

SPACE = "langgraph"


class UserStore(InMemoryStore):
    """Outside a turn it is an InMemoryStore. What it is given there, at import for example, every
    user can read. A turn's writes are its user's alone, and hide those items."""

    __slots__ = ()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        if not CURRENT.get(None):
            return super().batch(ops)
        results: list[Result] = []
        for op in ops:
            [common] = super().batch([_all_for(op)])
            results.append(_run(op, common, _search_now(op)))
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        if not CURRENT.get(None):
            return await super().abatch(ops)
        results: list[Result] = []
        for op in ops:
            [common] = await super().abatch([_all_for(op)])
            results.append(_run(op, common, await _search(op)))
        return results


def bind(store: InMemoryStore) -> None:
    """In place, since tools and nodes may name the object rather than `runtime.store`."""
    if type(store) not in (InMemoryStore, UserStore):
        raise StartupError(
            f"All users would share the {type(store).__name__}. Use InMemoryStore itself."
        )
    store.__class__ = UserStore


def _memory() -> Memory:
    try:
        return current_turn().memory
    except ApiError as error:
        raise StoreError(error.code, error.message) from error


def _all_for(op: Op) -> SearchOp:
    """The search for every item that the operation may concern."""
    if isinstance(op, SearchOp):
        return SearchOp(op.namespace_prefix, limit=sys.maxsize, query=op.query)
    return SearchOp(() if isinstance(op, ListNamespacesOp) else op.namespace, limit=sys.maxsize)


async def _search(op: Op) -> list[Item]:
    if isinstance(op, SearchOp) and op.query:
        return await _memory().search(op.query, (SPACE, *op.namespace_prefix), sys.maxsize)
    return []


def _search_now(op: Op) -> list[Item]:
    if not (isinstance(op, SearchOp) and op.query):
        return []
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return asyncio.run(_search(op))
    # An async node made a sync call, which cannot wait for the session store's own search.
    wanted, items = set(words(op.query)), _memory().items((SPACE, *op.namespace_prefix))
    shared = {item.id: len(wanted.intersection(words(item.text))) for item in items}
    return sorted((item for item in items if shared[item.id]), key=lambda item: -shared[item.id])


def _run(op: Op, common: Any, best: list[Item]) -> Result:
    memory = _memory()
    held = {(item.namespace, item.key): item for item in common}
    if isinstance(op, PutOp):
        _put(memory, op, hides=(op.namespace, op.key) in held)
        return None
    if isinstance(op, GetOp):
        item = memory.get(op.key, (SPACE, *op.namespace))
        return _found(item) if item else held.get((op.namespace, op.key))
    own = memory.items((SPACE, *_all_for(op).namespace_prefix))
    held |= {_place(item): _found(item) for item in own}
    ranked = {_place(item): _found(item, 1 / rank) for rank, item in enumerate(best, 1)}
    held = ranked | {place: item for place, item in held.items() if place not in ranked}
    # LangGraph's own code applies filters and patterns.
    scratch = InMemoryStore()
    scratch.batch([PutOp(*place, item.value) for place, item in held.items() if item])
    if isinstance(op, ListNamespacesOp):
        return scratch.batch([op])[0]
    fitting = scratch.search((), filter=op.filter, limit=sys.maxsize)
    places = {(item.namespace, item.key) for item in fitting}
    return [item for place, item in held.items() if place in places][op.offset :][: op.limit]


def _put(memory: Memory, op: PutOp, hides: bool) -> None:
    namespace, value = (SPACE, *op.namespace), to_jsonable_python(op.value)
    if value is not None or hides:
        text = "" if op.index is False else " ".join(_texts(value))
        memory.put(text, value=value, namespace=namespace, key=op.key)
    elif item := memory.get(op.key, namespace):
        memory.delete(item.id)


def _place(item: Item) -> tuple[Namespace, str]:
    return item.namespace[1:], item.key


def _found(item: Item, score: float | None = None) -> SearchItem | None:
    """None for an item that only hides a common one."""
    if item.value is None:
        return None
    microseconds = item.created_at, item.updated_at
    created, updated = (datetime.fromtimestamp(at / 1e6, UTC) for at in microseconds)
    return SearchItem(*_place(item), item.value, created, updated, score)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
