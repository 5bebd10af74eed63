"""The owner's `before_turn` and `after_turn`."""

import asyncio
import inspect
import logging
from collections.abc import AsyncIterator, Callable, Iterator, Set
from contextlib import asynccontextmanager, contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

from ...core.context import CURRENT, TurnContext
from ...core.errors import ApiError
from ...sessions import transcript
from ...sessions.formats import Failure, Record, decode
from ...sessions.views import HeldSession
from ...stores.contract import Key
from ..roster import Roster
from ..turn import Turn
from ..values import Feature, Prepared

logger = logging.getLogger(__name__)
HOOK_SECONDS = 60
SHUTDOWN_SECONDS = 5


@dataclass(frozen=True)
class TurnInfo(TurnContext):
    """What a hook is told."""

    prompt: str | None = field(default=None, repr=False)
    """None if the turn answers a pause."""
    roles: Set[str] = frozenset()
    request_id: str = ""


BeforeTurn = Callable[[TurnInfo], object]
AfterTurn = Callable[[TurnInfo, dict[str, Any]], object]


class Hooks(Feature):
    def __init__(self, before: BeforeTurn | None, after: AfterTurn | None, roster: Roster) -> None:
        self._before, self._after, self._roster = before, after, roster
        self._let_in: dict[Turn, TurnInfo] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            if self._tasks:
                await asyncio.wait(self._tasks, timeout=SHUTDOWN_SECONDS)
            for task in self._tasks:
                task.cancel()

    async def prepare(self, session: HeldSession, prepared: Prepared) -> Prepared:
        turn, snapshot = prepared.turn, prepared.origin.snapshot
        # Again for each run of the turn, since what it changes is not kept.
        if turn not in self._let_in or self._let_in[turn].state is not snapshot.state:
            info = TurnInfo(
                **vars(prepared.context()),
                prompt=turn.record.prompt,
                roles=turn.caller.roles,
                request_id=turn.request_id,
            )
            if self._before:
                await _call(self._before, info)
            self._let_in[turn] = info
        request = replace(prepared.request, context=self._let_in[turn].context)
        return replace(prepared, request=request)

    @contextmanager
    def around_turn(self, turn: Turn) -> Iterator[None]:
        try:
            yield
        finally:
            info = self._let_in.pop(turn, None)
            if not info and turn.began and not turn.replayed:  # another process let it in
                info = _bare(turn.key, turn.agent, turn.record.prompt, turn.request_id)
            if info and not turn.handed_over:
                self._tell_soon(info, turn.error or turn.record)

    async def before_failure(
        self, session: HeldSession, turn: Turn | None, failure: Failure
    ) -> None:
        """A turn that can be resumed is never reported by a process that has lost it. Any other
        may still be, since its process may only be frozen."""
        if not turn and failure.attempt.resumable_until:
            opening = Record()
            with suppress(ApiError):
                for part in (await session.parts(failure.attempt.part_names[:1])).values():
                    opening = decode(Record, part)
            info = _bare(session.key, self._roster.owner(session.head), opening.prompt)
            self._tell_soon(info, failure.as_error())

    def _tell_soon(self, info: TurnInfo, ending: ApiError | Record) -> None:
        if self._after:
            self._tasks.add(task := asyncio.create_task(_tell(self._after, info, ending)))
            task.add_done_callback(self._tasks.discard)


def _bare(key: Key, agent: str, prompt: str | None, request_id: str = "") -> TurnInfo:
    """Of a turn that has ended before this process had loaded it."""
    given = key.user, key.session_id
    return TurnInfo(*given, {}, {}, {}, None, agent=agent, prompt=prompt, request_id=request_id)


async def _tell(after: AfterTurn, info: TurnInfo, ending: ApiError | Record) -> None:
    """In a task of its own, once the client has been told."""
    if isinstance(ending, ApiError):
        problem = {"code": ending.code, "message": ending.message, "request_id": info.request_id}
        calls = {"tool_calls": ending.tool_calls} if ending.tool_calls else {}
        reply = {"error": problem | calls}
    else:
        reply = transcript.reply(ending, info.session_id)
    info = replace(info, _memory=ApiError("turn_failed", "The turn has ended, with its memory."))
    try:
        async with asyncio.timeout(HOOK_SECONDS):
            await _call(after, info, deepcopy(reply))  # a slow reader has yet to get the original
    except (Exception, SystemExit) as raised:
        logger.error("request_id=%s after_turn failed", info.request_id, exc_info=raised)


async def _call(hook: Callable[..., object], info: TurnInfo, *more: object) -> None:
    token = CURRENT.set(info)
    try:
        if inspect.iscoroutinefunction(hook):
            await hook(info, *more)
        elif inspect.isawaitable(result := await asyncio.to_thread(hook, info, *more)):
            await result
    finally:
        CURRENT.reset(token)
