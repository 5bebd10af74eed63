"""What the stores that outlive their process have in common."""

from collections.abc import AsyncIterator
from typing import ClassVar, Protocol

from ..core.errors import LeaseLostError, StoreUnavailableError
from .contract import Change, Key, Lease, Store


class DurableStore(Store, Protocol):
    durable: ClassVar[bool] = True

    def keys(self, unwritten: bool = False) -> AsyncIterator[Key]:
        """Every key of every user, in an order that writes do not disturb.

        With `unwritten`, also those that are only leased.
        """

    async def erase_remains(self, user: str) -> None:
        """Erase what deleting all of a user's `keys` has left of them, and `scrub`."""
        return

    async def commit_surely(self, lease: Lease, change: Change, release: bool, proof: str) -> None:
        try:
            return await self.commit(lease, change, release=release)
        except StoreUnavailableError:
            pass  # which leaves it unknown whether the write landed
        try:
            await self.commit(lease, change, release=release)
        except LeaseLostError:  # the first attempt may be what ended the lease
            landed = await self.read(lease.key, [proof])
            if proof not in change.put or landed.get(proof) != change.put[proof]:
                raise
