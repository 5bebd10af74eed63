"""Schedules, each kept in the session that it prompts, and the turn that a tick starts."""

import asyncio
import logging
import secrets
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from ...core.context import Caller
from ...core.errors import ApiError, NoSessionError, StartupError, TurnCancelledError
from ...core.events import Prompt
from ...core.settings import Count, EnvSettings, Seconds, load_settings
from ...sessions.formats import Head, digest
from ...sessions.lists import Tagged
from ...sessions.views import HeldSession, Session
from ...stores.contract import Key
from ...turns.background import start_in_background
from ...turns.values import TurnRequest
from ...web.server import Server
from .directory import Directory
from .dispatcher import Dispatcher
from .timetable import Timetable

if TYPE_CHECKING:
    from .dbos_engine import Engine

logger = logging.getLogger(__name__)
TAG = NOTE = "schedules"
DELETED = "unscheduled"
"""A space of values: schedules that were deleted while a turn held their session."""
GRACE = timedelta(hours=1)
PASSING = ("busy", "store_unavailable", "lease_lost", "shutting_down")
TRIES, PAUSE_SECONDS = 10, 0.1


class ScheduleSettings(EnvSettings):
    max_schedules: Count = 20
    schedule_min_seconds: Seconds = 300


@dataclass(frozen=True)
class Schedule:
    id: str
    key: Key
    head: Head
    table: Timetable
    created: datetime

    @property
    def tombstone(self) -> Key:
        return Key(self.key.user, self.id, DELETED)

    @property
    def part(self) -> str:
        """Has its prompt."""
        return f"schedule/{self.id}"

    def is_due(self, tick: datetime) -> bool:
        """Of the ticks that were missed, only the last is."""
        now, table = datetime.now(UTC), self.table
        return now < min(tick + GRACE, table.after(tick)) and not table.is_repeat(tick)


class Schedules:
    def __init__(self, server: Server, dispatcher: Dispatcher) -> None:
        self._server, self._sessions, self._dispatcher = server, server.sessions, dispatcher
        self._directory = Directory(server.sessions, TAG)
        self._limits = load_settings(ScheduleSettings)
        self._expected: dict[str, datetime] = {}
        """By schedule, its first tick that DBOS is not yet known to have fired."""

    async def of(self, user: str) -> list[Schedule]:
        """Oldest first."""
        found = [it async for each in self._directory.scan(user) for it in _in(each)]
        deleted = await self._deleted(user)
        return sorted((it for it in found if it.id not in deleted), key=lambda it: it.created)

    async def prompt(self, schedule: Schedule) -> str | None:
        """None if it has just been deleted."""
        parts = await self._sessions.store.read(schedule.key, [schedule.part])
        return next((part.decode() for part in parts.values()), None)

    async def add(
        self, key: Key, cron: str, timezone: str, prompt: str, agent: str | None
    ) -> Schedule:
        table = await asyncio.to_thread(self._timetable, cron, timezone)
        self._server.turns.roster.check(agent)
        try:
            await self._dispatcher.launch()
        except StartupError as error:
            logger.error("%s", error)
            message = "This server cannot run schedules. Its log says why."
            raise ApiError("store_unavailable", message) from None
        async with self._sessions.hold(Key(key.user, "count", NOTE)):
            if len(await self.of(key.user)) >= (most := self._limits.max_schedules):
                message = f"You may have {most} schedules (AGENT_MAX_SCHEDULES). Delete one first."
                raise ApiError("too_many_schedules", message, 409)
            for _ in range(TRIES):
                async with self._directory.held_if_idle(key) as session:
                    if session:
                        return await self._write(session, table, prompt, agent)
                await asyncio.sleep(PAUSE_SECONDS)
        raise ApiError("busy", "A turn is running in this session. Wait, or name another session.")

    async def delete(self, user: str, schedule_id: str) -> None:
        found = [it for it in await self.of(user) if it.id == schedule_id]
        if not found:
            raise ApiError("not_found", "You have no schedule with this id.")
        for schedule in found:
            await self._sessions.values.update(schedule.tombstone, lambda _: {"deleted": True})
            await self._erase(schedule)

    async def is_needed(self) -> bool:
        return bool(await self._sessions.tagged([TAG], 1))

    async def sweep(self, engine: "Engine") -> int:
        # In this order, so that a schedule which is added meanwhile is not taken for deleted.
        fired = await asyncio.to_thread(engine.schedules)
        stored = {it.id: it for each in await self._directory.everything() for it in _in(each)}
        for user in {it.key.user for it in stored.values()}:
            for schedule_id in await self._deleted(user) & stored.keys():
                await self._erase(stored.pop(schedule_id))
        await asyncio.to_thread(self._arm, engine, stored, fired)
        return len(stored)

    async def perform(self, subject: str, /, *more: str) -> bool:
        tick = datetime.fromisoformat(more[0]).astimezone(UTC)
        if key := await self._directory.locate(subject):
            try:
                return await self._start(key, subject, tick)
            except (NoSessionError, TurnCancelledError):
                pass
            except ApiError as error:
                if error.code in PASSING:
                    return False
                logger.warning("schedule=%s tick=%s refused: %s", subject, more[0], error.code)
        return True

    async def _start(self, key: Key, schedule_id: str, tick: datetime) -> bool:
        server = self._server
        # What makes it run once, however many processes are told of it.
        once = digest(f"{schedule_id} {tick.timestamp()}")

        async def plan(session: Session) -> TurnRequest:
            for schedule in (it for it in _in(session) if it.id == schedule_id):
                is_live = not await self._sessions.values.get(schedule.tombstone)
                is_wanted = is_live and schedule.is_due(tick) and not session.head.paused
                if is_wanted and (prompt := await self.prompt(schedule)):
                    return TurnRequest(Prompt.of(prompt), idempotency=(once, once))
            raise TurnCancelledError("The tick was skipped")

        seen = await server.watcher.look(key)
        await plan(seen)  # and again once the session is held
        if running := seen.head.running:
            # It waits only for a turn that is no older, as of another schedule at the same minute.
            return running.key == (once, once) or running.started_at < tick.timestamp() * 1e6
        if once not in seen.head.idempotency:
            given = Caller(key.user), key.session_id, secrets.token_hex(8)
            await start_in_background(server.turns, server.watcher, *given, plan, (once, once))
        return True

    def _arm(
        self, engine: "Engine", stored: dict[str, Schedule], fired: dict[str, datetime | None]
    ) -> None:
        for name in fired.keys() - stored.keys():
            engine.remove_schedule(name)
        if new := {name: stored[name].table for name in stored.keys() - fired.keys()}:
            engine.add_schedules(new)
        # DBOS fires no tick from before it has read a schedule, as during a deploy.
        now, expected = datetime.now(UTC), {}
        for name, it in stored.items():
            tick = self._expected.get(name) or it.table.after(max(it.created, now - GRACE))
            if (last := fired.get(name)) and tick <= last:
                tick = it.table.after(last)
            if tick < now:
                engine.catch_up(name, max(tick, now - GRACE), now)
                tick = it.table.after(now)
            expected[name] = tick
        self._expected = expected

    def _timetable(self, cron: str, timezone: str) -> Timetable:
        table, now = Timetable.checked(cron, timezone), datetime.now(UTC)
        shortest, longest = table.gaps(now)
        if shortest.total_seconds() < (least := self._limits.schedule_min_seconds):
            raise ApiError(
                "invalid_request",
                f"cron: {cron!r} is due more often than every {least:g} s "
                "(AGENT_SCHEDULE_MIN_SECONDS).",
            )
        kept = self._server.settings.retention_seconds
        if kept and max(longest, table.after(now) - now).total_seconds() >= kept:
            raise ApiError(
                "invalid_request",
                f"cron: {cron!r} is due too seldom. A session that is idle for {kept:g} s is "
                "erased, with its schedules (AGENT_RETENTION_SECONDS).",
            )
        return table

    async def _write(
        self, session: HeldSession, table: Timetable, prompt: str, agent: str | None
    ) -> Schedule:
        self._server.turns.roster.claim(session, agent).adapter.check_input(Prompt.of(prompt))
        head, name = session.head, f"sch_{secrets.token_hex(12)}"
        schedule = Schedule(name, session.key, head, table, datetime.now(UTC))
        note = [table.cron, table.timezone, schedule.created.isoformat()]
        head.notes[NOTE] = head.notes.get(NOTE, {}) | {schedule.id: note}
        head.tag(TAG)
        session.keep(schedule.part, prompt.encode())
        await session.save({}, release=False)
        return schedule

    async def _erase(self, schedule: Schedule) -> None:
        """Or leave it to a later sweep."""
        with suppress(ApiError):
            async with self._directory.held_if_idle(schedule.key) as session:
                if not session:
                    return
                if (head := session.head).notes.get(NOTE, {}).pop(schedule.id, None):
                    head.tag(TAG, bool(head.notes[NOTE]))
                    session.discard(schedule.part)
                    await session.annotate(release=True, notes=head.notes)
            await self._sessions.values.update(schedule.tombstone, lambda _: None)
            await self._sessions.store.scrub()

    async def _deleted(self, user: str) -> set[str]:
        page = await self._sessions.store.page(user, 1000, None, DELETED)
        return {each.session_id for each in page}


def _in(session: Session | Tagged) -> list[Schedule]:
    key, head = session.key, session.head
    return [
        Schedule(name, key, head, Timetable(cron, zone), datetime.fromisoformat(created))
        for name, (cron, zone, created) in head.notes.get(NOTE, {}).items()
    ]
