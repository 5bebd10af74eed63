"""Erases what has been idle for longer than AGENT_RETENTION_SECONDS."""

import asyncio
import logging

from ..core.errors import StoreUnavailableError
from ..stores.contract import Store
from .views import now

logger = logging.getLogger(__name__)
BATCH = 100


async def expire_idle(store: Store, seconds: float) -> None:
    """Until cancelled."""
    has_erased = False
    while True:
        try:
            before = now() - int(seconds * 1e6)
            while count := await store.expire(before, BATCH):
                has_erased = True
                if count < BATCH:
                    break
                await asyncio.sleep(0.05)
            if has_erased:
                await store.scrub()
            has_erased = False
        except StoreUnavailableError:
            logger.warning("the store is unavailable, so idle sessions were not erased")
        await asyncio.sleep(min(seconds / 2, 60))
