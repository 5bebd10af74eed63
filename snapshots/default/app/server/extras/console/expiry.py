"""Removes steps that are older than AGENT_STEP_DAYS.

A session's steps are written in batches, each of a seventh of that time. Text is shared only within
a batch, so a batch can go whole, and the head says when without a part being read.
"""

import asyncio
import logging
from typing import Annotated, NamedTuple

from pydantic import Field

from ...core.errors import ApiError
from ...core.settings import EnvSettings, load_settings
from ...sessions.formats import Head
from ...sessions.repository import Sessions
from ...sessions.values import Value
from ...sessions.views import HeldSession, now
from ...stores.contract import Key
from . import parts
from .formats import FAILED, SAVED

logger = logging.getLogger(__name__)
NOTE = TAG = "steps"
SECOND = 1_000_000
HOUR, DAY = 3600 * SECOND, 86400 * SECOND
CLAIM = Key("", "sweep", "console")
CLAIM_TIME, FIRST_WAIT = 600 * SECOND, 30 * SECOND
PAGE = 100


class StepSettings(EnvSettings):
    step_days: Annotated[float, Field(ge=0, le=36500)] = 7


class Batch(NamedTuple):
    written_at: int
    last_saved: int
    last_failed: int


def batches(head: Head) -> list[Batch]:
    return [Batch(*each) for each in head.notes.get(NOTE, ())]


def next_failure(head: Head) -> int:
    """Never a number that a batch has had, or it would go with that batch."""
    return max([0, *parts.numbers(head, FAILED), *(it.last_failed for it in batches(head))]) + 1


class Lifetime:
    def __init__(self, days: float) -> None:
        self.length = int(days * DAY)

    def is_over(self, written_at: int) -> bool:
        return not self.length or written_at + self.length < now()

    def closed(self, head: Head, at: int) -> list[Batch]:
        """The batches that a part which is written at that time is not in."""
        found, span = batches(head), self.length // 7 + 1
        return found[:-1] if found and found[-1].written_at // span >= at // span else found

    def note(self, head: Head, at: int) -> None:
        """A part with text has been added."""
        last_saved = max([head.turn, *parts.numbers(head, SAVED)])
        _write(head, [*self.closed(head, at), Batch(at, last_saved, next_failure(head) - 1)])

    def trim(self, session: HeldSession) -> None:
        found = batches(session.head)
        if over := [batch for batch in found if self.is_over(batch.written_at)]:
            for prefix, last in (SAVED, over[-1].last_saved), (FAILED, over[-1].last_failed):
                had = parts.numbers(session.head, prefix)
                parts.discard(session, prefix, (number for number in had if number <= last))
            _write(session.head, found[len(over) :])


def configured_lifetime() -> Lifetime:
    return Lifetime(load_settings(StepSettings).step_days)


def _write(head: Head, found: list[Batch]) -> None:
    head.notes = head.notes | {NOTE: [list(batch) for batch in found]}
    head.tag(TAG, bool(found))


class Sweeper:
    """For the sessions that no turn comes to trim. One process at a time does it for all."""

    def __init__(self, sessions: Sessions, lifetime: Lifetime) -> None:
        self._sessions, self._lifetime = sessions, lifetime
        self._interval = max(SECOND, min(lifetime.length // 7 or DAY, DAY // 4))

    async def run(self) -> None:
        """Until cancelled."""
        await asyncio.sleep(min(FIRST_WAIT, self._interval) / SECOND)
        while True:
            try:
                if await self._claim():
                    await self.sweep()
                    await self._keep_others_off(self._interval)
            except Exception:
                logger.warning("expired steps were not all removed", exc_info=True)
            await asyncio.sleep(min(CLAIM_TIME, self._interval) / SECOND)

    async def sweep(self) -> None:
        before, has_removed = None, False
        while rows := await self._sessions.tagged([TAG], PAGE, before):
            for row in rows:
                if self._is_due(row.head):
                    has_removed |= await self._trim(row.key)
            before = rows[-1].position
            await self._keep_others_off(min(CLAIM_TIME, self._interval))
        if has_removed:
            await self._sessions.store.scrub()

    def _is_due(self, head: Head) -> bool:
        store, lifetime = self._sessions.store, self._lifetime
        # Such a store's leases hold in one process, and a write would fail another's turn.
        may_be_in_use = store.durable and not store.shared
        if may_be_in_use and head.updated_at > now() - min(HOUR, lifetime.length or HOUR):
            return False
        return any(lifetime.is_over(batch.written_at) for batch in batches(head))

    async def _trim(self, key: Key) -> bool:
        """One that is held is left to its turn."""
        try:
            async with self._sessions.hold_if_free(key) as session:
                if session and batches(session.head):
                    self._lifetime.trim(session)
                    await session.annotate(release=True, notes=session.head.notes)
                    return True
        except ApiError as error:
            logger.warning("a session's expired steps were not removed: %s", error.code)
        return False

    async def _claim(self) -> bool:
        at = now()
        if self._is_taken(await self._sessions.values.get(CLAIM), at):
            return False
        mine = {"until": at + min(CLAIM_TIME, self._interval)}
        take = lambda old: old if self._is_taken(old, at) else mine  # noqa: E731
        return await self._sessions.values.update(CLAIM, take) is mine

    def _is_taken(self, claim: Value | None, at: int) -> bool:
        """One that reaches further ahead was made under another setting."""
        return claim is not None and at < claim["until"] <= at + self._interval

    async def _keep_others_off(self, time: int) -> None:
        await self._sessions.values.update(CLAIM, lambda _: {"until": now() + time})
