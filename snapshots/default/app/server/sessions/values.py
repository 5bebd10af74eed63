"""Small values by key, such as pointers, signals and counters. They are no sessions."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from pydantic import BaseModel, Field

from ..core.errors import ApiError
from ..stores.contract import Key, Store
from .formats import decode, encode
from .leases import backoff
from .views import now

PATIENCE_SECONDS = 60
Value = dict[str, Any]


class StoredValue(BaseModel):
    """A field that a session's head has too is named as there: format 2 kept values in heads."""

    notes: Value = {}
    updated_at: int = 0
    token: str = Field(default_factory=lambda: secrets.token_hex(8))
    """Tells a write from any other, for a writer that got no reply."""


class Values:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._locks: WeakValueDictionary[Key, asyncio.Lock] = WeakValueDictionary()

    async def get(self, key: Key) -> Value | None:
        return parse(await self._store.head(key))

    async def update(
        self, key: Key, change: Callable[[Value | None], Value | None], needed_until: int = 0
    ) -> Value | None:
        """Atomic across replicas. None deletes, and any other value starts its retention anew:
        now, or at `needed_until` if that is later.

        `change` is called again if another wrote first, so it must do nothing else.
        """
        async with self._locks.setdefault(key, asyncio.Lock()):
            pauses = backoff(PATIENCE_SECONDS, "Other servers keep writing the same data.")
            old = await self._store.head(key)
            while True:
                value, at = change(parse(old)), max(now(), needed_until)
                new = None if value is None else encode(StoredValue(notes=value, updated_at=at))
                if old == new or await self._store.swap(key, old, new, at):
                    return value
                await asyncio.sleep(next(pauses))
                old = await self._store.head(key)
                if new and old == new:  # it landed, and the store's reply was lost
                    return value


def parse(data: bytes | None) -> Value | None:
    with suppress(ApiError):  # a damaged one is as good as none
        return None if data is None else decode(StoredValue, data).notes
    return None
