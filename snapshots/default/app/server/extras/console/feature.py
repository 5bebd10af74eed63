"""Records each turn's steps, and adds the routes that read them."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fastapi import FastAPI

from ...core.errors import ApiError
from ...providers.masking import Mask, keys_in_environment, secrets_in
from ...sessions.formats import Failure
from ...sessions.views import HeldSession, Session, now
from ...stores.cache import Cache
from ...turns.turn import Turn
from ...turns.values import Feature, Finished, Prepared
from ...web.pages.serving import serve_page
from ...web.server import Server
from . import feedback, parts, routes
from .capture import Capture, harmless
from .expiry import Sweeper, configured_lifetime, next_failure
from .formats import FAILED, SAVED, Trace, pack
from .sharing import MOST_TURNS, Pool, pool_of
from .usage import Ledger, Spent

MOST_FAILURES = 50
POOL_BYTES_PER_CHUNK = 120


@dataclass
class _Recording:
    """One turn's."""

    capture: Capture
    saves: bool
    started_at: int
    pool: Pool | asyncio.Task[Pool]
    """Its parent's. One that is not cached is read while the agent runs."""
    pool_after: Pool | None = None


class ConsoleFeature(Feature):
    def __init__(self, server: Server) -> None:
        self._server, self._lifetime = server, configured_lifetime()
        self._ledger = Ledger(server.store)
        self._recordings: dict[Turn, _Recording] = {}
        settings = server.settings
        self._pools: Cache[Pool] = Cache(settings.cache_max_sessions, settings.cache_max_bytes // 8)
        self._keys: set[str] = set()

    def routes(self, app: FastAPI) -> None:
        app.state.console = routes.Console(self._lifetime, self._ledger, [])
        app.include_router(routes.router)
        app.include_router(feedback.router)
        serve_page(app, "/console", "/console", Path(__file__).parent / "static")

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        sweeper = Sweeper(self._server.sessions, self._lifetime)
        tasks = [*map(asyncio.create_task, (sweeper.run(), self._ledger.run(self._count_so_far)))]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await self._ledger.flush()

    def ready(self) -> None:
        self._keys = keys_in_environment()

    @contextmanager
    def around_turn(self, turn: Turn) -> Iterator[None]:
        try:
            yield
        finally:
            if recording := self._recordings.pop(turn, None):
                with harmless():
                    self._end(turn, recording)

    async def prepare(self, session: HeldSession, prepared: Prepared) -> Prepared:
        turn, saves = prepared.turn, prepared.request.save
        keeps_text = saves and self._lifetime.length
        keys = turn.caller.token, *self._keys, *secrets_in(prepared.request.context)
        mask = Mask(*keys) if keeps_text else None
        capture = Capture(mask, prepared.attachments.media)
        parent, cached = turn.record.parent, self._pools.get(turn.key) or Pool()
        pool: Pool | asyncio.Task[Pool] = Pool()
        if keeps_text and self._may_share(session, parent, now()):
            is_cached = cached.is_of(session, parent)
            pool = cached if is_cached else asyncio.create_task(_read_pool(session, parent, cached))
        if earlier := self._recordings.get(turn):  # a run that failed has been paid for too
            self._count(turn, earlier, has_ended=False)
        self._recordings[turn] = _Recording(capture, saves, now(), pool)
        return replace(prepared, features=[capture, *prepared.features])

    async def before_commit(self, session: HeldSession, finished: Finished) -> None:
        turn = finished.prepared.turn
        if (recording := self._recordings[turn]).saves:
            with harmless():
                trace, pool = await self._trace(session, turn, recording)
                self._keep(session, f"{SAVED}/{trace.turn}", trace)
                recording.pool_after = pool.plus(session.head.incarnation, trace)

    async def before_failure(
        self, session: HeldSession, turn: Turn | None, failure: Failure
    ) -> bool:
        attempt, at = failure.attempt, now()
        with harmless():
            if turn and (recording := self._recordings.get(turn)):
                trace, _ = await self._trace(session, turn, recording, turn.record.prompt)
            else:  # its steps went with its process
                trace = Trace(
                    turn=attempt.turn,
                    parent=0,
                    attempt=attempt.id,
                    started_at=attempt.started_at,
                    ended_at=at,
                )
            trace.error = {"code": failure.code, "message": failure.message}
            earlier = parts.numbers(session.head, FAILED)
            parts.discard(session, FAILED, earlier[: 1 - MOST_FAILURES])
            self._keep(session, f"{FAILED}/{next_failure(session.head)}", trace)
        return True

    async def describe(self, session: Session, turns: list[int]) -> dict[str, Any]:
        return {"feedback": [it.model_dump() for it in await feedback.of_session(session, turns)]}

    async def after_erase(self, session: HeldSession, attempt: str) -> None:
        await parts.discard_erased(session, attempt)
        await feedback.discard_erased(session)

    async def erase_user(self, user: str) -> bool:
        return await self._ledger.erase_user(user)

    def _may_share(self, session: HeldSession, parent: int, at: int) -> bool:
        """Only within the batch that is being written."""
        closed = self._lifetime.closed(session.head, at)
        is_recent = parent > (closed[-1].last_saved if closed else 0)
        return is_recent and parent in parts.numbers(session.head, SAVED)

    async def _trace(
        self, session: HeldSession, turn: Turn, recording: _Recording, prompt: str | None = None
    ) -> tuple[Trace, Pool]:
        pool = recording.pool if isinstance(recording.pool, Pool) else await recording.pool
        record, at = turn.record, now()
        if len(pool.turns) >= MOST_TURNS or not self._may_share(session, record.parent, at):
            pool = Pool()
        trace = Trace(
            turn=record.turn,
            parent=record.parent,
            attempt=record.attempt,
            started_at=recording.started_at,
            ended_at=at,
        )
        recording.capture.fill(trace, pool, prompt)
        return trace, pool

    def _keep(self, session: HeldSession, name: str, trace: Trace) -> None:
        data = pack(trace)
        self._lifetime.trim(session)
        session.keep(name, data)
        if self._lifetime.length:
            self._lifetime.note(session.head, trace.ended_at)

    def _end(self, turn: Turn, recording: _Recording) -> None:
        if (pool := recording.pool_after) and not turn.error:
            self._pools.put(turn.key, pool, POOL_BYTES_PER_CHUNK * pool.count)
        if turn.began:
            self._count(turn, recording, has_ended=not turn.handed_over)

    def _count(self, turn: Turn, recording: _Recording, has_ended: bool) -> None:
        recording.capture.steps()  # which ends those that were cut off
        session, calls = turn.key if recording.saves else None, recording.capture.uncounted()
        spent = Spent(turn.agent, session, bool(turn.error), calls, has_ended)
        self._ledger.add(turn.key.user, spent)

    def _count_so_far(self) -> None:
        """A long turn's process may be killed, and whoever replays its calls does not count them."""
        for turn, recording in self._recordings.items():
            if turn.background and (calls := recording.capture.uncounted()):
                session = turn.key if recording.saves else None
                self._ledger.add(turn.key.user, Spent(turn.agent, session, False, calls, False))


async def _read_pool(session: HeldSession, turn: int, known: Pool) -> Pool:
    with suppress(ApiError):  # the turn then stores all of its text
        return await pool_of(session, turn, known)
    return Pool()
