"""What the stores that several processes serve from have in common."""

import asyncio
from abc import abstractmethod
from typing import ClassVar, NamedTuple

from . import deltas
from .contract import Key
from .durable import DurableStore

POLL_SECONDS = 0.1
POLLS = 50  # together longer than a renewal can hang on a dead connection


class Term(NamedTuple):
    """In seconds since 1970, by the store's clock."""

    ends: float
    """0 if nobody has the lease."""
    now: float


class SharedStore(DurableStore):
    shared: ClassVar[bool] = True
    delta = staticmethod(deltas.make)
    _judged = 0.0
    """A lease that ran out before this has had its chance, so a crash costs one wait."""

    @abstractmethod
    async def term(self, key: Key) -> Term:
        """When the key's lease ends, or ended. Asking leaves it with its holder."""

    async def abandoned_at(self, key: Key) -> float | None:
        """A lease also runs out in an outage. A living holder renews it once the store is back."""
        first = term = await self.term(key)
        for _ in range(POLLS):
            if term.ends >= first.now:
                return None
            if term.ends <= self._judged:
                return term.ends
            await asyncio.sleep(POLL_SECONDS)
            term = await self.term(key)
        self._judged = max(self._judged, first.now)
        return None if term.ends >= first.now else term.ends
