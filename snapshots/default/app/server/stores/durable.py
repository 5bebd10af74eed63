"""What the stores that outlive their process have in common."""

from typing import ClassVar, Protocol

from ..core.errors import LeaseLostError, StoreUnavailableError
from .contract import Change, Lease, Store


class DurableStore(Store, Protocol):
    durable: ClassVar[bool] = True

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
