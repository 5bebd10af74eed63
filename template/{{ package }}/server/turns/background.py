"""Starts a turn whose caller does not wait for it."""

import asyncio
from contextlib import suppress

from ..core.context import Caller
from ..core.errors import IdempotencyConflictError, NoSessionError, TurnCancelledError
from ..sessions.formats import Attempt, Record
from ..stores.contract import Key
from .scheduler import Scheduler
from .values import Plan, TurnRequest
from .watching import Watcher

POLL_SECONDS = 0.2


async def start_in_background(
    turns: Scheduler,
    watcher: Watcher,
    caller: Caller,
    session_id: str,
    request_id: str,
    ask: TurnRequest | Plan,
    idempotency: tuple[str, str] | None,
) -> Attempt | Record:
    """Returns once the turn is recorded as running, or else with what answered its key before."""
    key = Key(caller.user, session_id)
    if first := await _running_under(watcher, key, idempotency):
        return first
    turn = turns.start(caller, session_id, request_id, ask, background=True)
    while not (turn.began or turn.done):
        with suppress(TimeoutError):
            await asyncio.wait_for(turn.feed.changed(), POLL_SECONDS)
        # A repeat that came at the same moment would otherwise wait for all of the first.
        first = None if turn.held_at else await _running_under(watcher, key, idempotency)
        if first and first.id != turn.record.attempt:
            turn.stop(TurnCancelledError())
            return first
    return turn.attempt if turn.began and turn.attempt else await turn.result()


async def _running_under(
    watcher: Watcher, key: Key, idempotency: tuple[str, str] | None
) -> Attempt | None:
    if not idempotency:
        return None
    with suppress(NoSessionError):
        running = (await watcher.look(key)).head.running
        if running and running.key and running.key[0] == idempotency[0]:
            if running.key != idempotency:
                raise IdempotencyConflictError
            return running
    return None
