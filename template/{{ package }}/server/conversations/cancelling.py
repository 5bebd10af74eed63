"""Cancels one task: stops its turn if that runs, and drops its pause if it waits."""

import asyncio
import secrets
import time
from contextlib import suppress

from ..core.errors import TurnCancelledError, UnreadableStateError
from ..sessions.formats import Attempt, Failure, Record
from ..sessions.views import now
from ..turns import origins, resumes
from . import tasks
from .addresses import Address
from .service import Service
from .tasks import Exchange

POLL_SECONDS = 0.05
PATIENCE_SECONDS = 10


async def cancel(service: Service, exchange: Exchange) -> Exchange:
    """Returns once the task has ended, unless its process is slow to answer."""
    address, deadline = exchange.address, time.monotonic() + PATIENCE_SECONDS
    # It may take both: a question stays open when the turn that answers it is stopped.
    while not exchange.has_ended and time.monotonic() < deadline:
        if exchange.running:
            await _stop(service, address, exchange.running)
        else:
            await drop(service, address, exchange.records[-1])
        exchange = await tasks.find(service.watcher, address)
    return exchange


async def _stop(service: Service, address: Address, running: Record) -> None:
    await service.turns.cancel(address.key, running.turn)
    # Only read: a look between the turn's release and its last write would call it interrupted.
    for _ in range(round(1 / POLL_SECONDS)):
        await asyncio.sleep(POLL_SECONDS)
        attempt = (await service.sessions.read(address.key)).head.running
        if not attempt or attempt.id != running.attempt:
            return


async def drop(service: Service, address: Address, paused: Record) -> None:
    async with service.sessions.hold_if_free(address.key) as session:
        if session and session.head.paused and session.head.tip == paused.turn:
            head = session.head
            attempt = Attempt(id=secrets.token_hex(6), turn=head.turn + 1, started_at=now())
            error = TurnCancelledError("The task was cancelled")
            notes = {tasks.NOTES: {"task": address.id}}
            tasks.remember(head, Failure.of(attempt, error, now(), notes=notes))
            snapshot = None
            with suppress(UnreadableStateError):
                framework = service.agent.adapter.framework
                snapshot = (await origins.load(session, paused.turn, framework)).snapshot
            await resumes.abandon(session, paused, snapshot)
            return
    await asyncio.sleep(POLL_SECONDS)
