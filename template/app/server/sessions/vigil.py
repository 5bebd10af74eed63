"""Tells a holder that has died from one that could not reach the store, and takes nothing from it.

A lease runs out in either case. A living holder renews it within moments of the store's return.
"""

import asyncio

from ..stores.contract import Key, Lapsing, Store

POLL_SECONDS = 0.1
POLLS = 50  # together longer than a renewal can hang on a dead connection


class Vigil:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._judged = 0.0
        """A lease that ran out before this has had its chance, so a crash costs one wait."""

    async def abandoned_at(self, key: Key) -> float | None:
        """When the lease ran out, or 0 if nobody has it. None if its holder lives."""
        if not isinstance(self._store, Lapsing):
            return 0
        first = term = await self._store.term(key)
        for _ in range(POLLS):
            if term.ends >= first.now:
                return None
            if term.ends <= self._judged:
                return term.ends
            await asyncio.sleep(POLL_SECONDS)
            term = await self._store.term(key)
        self._judged = max(self._judged, first.now)
        return None if term.ends >= first.now else term.ends
