"""An app/main.py that makes the mistake in MISTAKE, from outside: in its adapter or its store."""

import asyncio
import os
from dataclasses import replace

from app.agent import build_agent
from app.server import create_app, current_turn, project
from app.server.stores.memory.store import MemoryStore

MISTAKE = os.environ["MISTAKE"]
real_adapter, latest = project.adapter, None


def doubled(run):
    class Doubling(type(run)):
        def window(self, history, starts_turn):
            return super().window(history, starts_turn) * 2

    return Doubling(**vars(run))


def mistaken_adapter(*arguments):
    adapter = real_adapter(*arguments)
    run_turn = adapter.run

    async def run(given):
        global latest
        if MISTAKE == "shared agent":
            given = replace(given, state=latest)
        elif MISTAKE == "fresh session per request":
            given = replace(given, state=None)
        elif MISTAKE == "doubled history":
            given = doubled(given)
        elif MISTAKE == "dropped tool state":
            current_turn().state.clear()
        outcome = await run_turn(given)
        latest = outcome.state
        return outcome

    adapter.run = run
    return adapter


class FirstInFirstOut(MemoryStore):
    def __init__(self, settings, cache):
        super().__init__(settings, cache)
        self._limit, self._order = cache.max_count, {}
        cache.max_count *= 2

    async def commit(self, lease, change, *, release):
        await super().commit(lease, change, release=release)
        self._order.setdefault(lease.key)
        for oldest in list(self._order)[: -self._limit]:
            del self._order[oldest]
            await self.delete(oldest)


class Unlocked(MemoryStore):
    """It gives a session to whoever asks, and takes anyone's commit."""

    def __init__(self, settings, cache):
        super().__init__(settings, cache)
        self._granted = {}

    async def acquire(self, key):
        if key in self._granted:
            await self.release(self._granted[key])
        self._granted[key] = await super().acquire(key)
        return self._granted[key]

    async def renew(self, lease):
        pass

    async def commit(self, lease, change, *, release):
        await super().commit(await self.acquire(lease.key), change, release=release)


async def take_at_once(lock):
    return True


project.adapter = mistaken_adapter
if MISTAKE == "FIFO eviction":
    project.store = FirstInFirstOut
elif MISTAKE == "no lock":
    project.store = Unlocked
    asyncio.Lock.acquire, asyncio.Lock.release = take_at_once, lambda lock: None
app = create_app(build_agent)
