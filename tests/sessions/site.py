"""One session in this process, with an agent whose state shows which snapshot it was given."""

import random

from app.server.adapters.contract import Outcome
from app.server.core.errors import ApiError
from app.server.core.events import Answers, ToolCall
from app.server.stores import deltas
from app.server.stores.cache import Cache
from tests.turns.in_process import keep_checkpoints, make_server, start

WINDOW = 6


class Site:
    """Its agent's state is its last prompts. One that begins with "pause" waits for an approval."""

    def __init__(self, durable=False, checkpoints=3, seed=0, **settings):
        self.server = make_server(**settings)
        keep_checkpoints(self.server, checkpoints)
        self.server.agent.adapter.run = self._run
        self.chance, self.given, self.reads = random.Random(seed), None, []
        store, read = self.server.store, self.server.store.read
        store.delta = deltas.make
        if durable:  # so that a cache stands before the store
            store.durable = store.shared = True
            self.restart()
        store.read = lambda key, names: self.reads.extend(names) or read(key, names)

    def restart(self):
        if self.server.store.durable:
            self.server.sessions.cache = Cache(10, 2**30)

    async def _run(self, run):
        self.given = run.state
        if isinstance(run.input, Answers):
            if reason := run.input.decisions["1"].reason:
                raise ApiError(reason, "It failed.")
            return Outcome(run.state)
        waiting = [ToolCall("1", "pay", {})] if run.input.text.startswith("pause") else []
        return Outcome([*(run.state or []), run.input.text][-WINDOW:], waiting)

    async def say(self, given="", size=1500, **fields):
        if isinstance(given, str):
            given += self.chance.randbytes(size).hex()
        self.reads.clear()
        return await start(self.server, "a", given, **fields).result()

    async def talk(self, turns, **fields):
        return [(await self.say(**fields)).prompt for _ in range(turns)]

    @property
    def snapshots_read(self):
        return [int(name[9:]) for name in self.reads if name.startswith("snapshot/")]
