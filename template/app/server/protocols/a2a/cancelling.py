"""Cancels one task: stops its turn if that runs, and drops its pause if it waits."""

import asyncio
import secrets
import time

from a2a.types import TaskState
from a2a.utils.errors import TaskNotCancelableError

from ...core.errors import TurnCancelledError
from ...sessions.formats import Attempt, Failure, Record
from ...sessions.views import now
from ...turns import resumes
from ...web.server import Server
from . import tasks
from .tasks import Address, Exchange

POLL_SECONDS = 0.05
PATIENCE_SECONDS = 10


async def cancel(server: Server, address: Address) -> Exchange:
    """Returns once the task has ended, unless its process is slow to answer."""
    exchange = await tasks.find(server.watcher, address)
    if exchange.has_ended:
        raise TaskNotCancelableError("The task has ended already.")
    deadline = time.monotonic() + PATIENCE_SECONDS
    # It may take both: a question stays open when the turn that answers it is stopped.
    while not exchange.has_ended and time.monotonic() < deadline:
        if exchange.running:
            await _stop(server, address, exchange.running)
        else:
            await _drop(server, address, exchange.records[-1])
        exchange = await tasks.find(server.watcher, address)
    if exchange.has_ended and exchange.state != TaskState.TASK_STATE_CANCELED:
        raise TaskNotCancelableError("The task ended before it could be cancelled.")
    return exchange


async def _stop(server: Server, address: Address, running: Record) -> None:
    await server.turns.cancel(address.key, running.turn)
    # Only read: a look between the turn's release and its last write would call it interrupted.
    for _ in range(round(1 / POLL_SECONDS)):
        await asyncio.sleep(POLL_SECONDS)
        attempt = (await server.sessions.read(address.key)).head.running
        if not attempt or attempt.id != running.attempt:
            return


async def _drop(server: Server, address: Address, paused: Record) -> None:
    async with server.sessions.hold_if_free(address.key) as session:
        if session and session.head.paused and session.head.tip == paused.turn:
            head = session.head
            attempt = Attempt(id=secrets.token_hex(6), turn=head.turn + 1, started_at=now())
            error = TurnCancelledError("The task was cancelled")
            notes = {tasks.NOTES: {"task": address.id}}
            tasks.remember(head, Failure.of(attempt, error, now(), notes=notes))
            await resumes.abandon(session, paused)
            return
    await asyncio.sleep(POLL_SECONDS)
