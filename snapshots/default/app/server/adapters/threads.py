"""Tells whose work a thread does, when it lacks the turn's context.

Work is a turn's if the turn started its thread, or gave it to a pool or a queue. The wrappers note
that, and change nothing else.
"""

import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache, partial, wraps
from queue import Queue, SimpleQueue
from secrets import token_hex
from traceback import walk_stack
from typing import Any, NamedTuple

from ..core import process
from ..core.context import CURRENT
from ..core.owner import is_owners

APPLICATION, _ITS_JOB = "application", "a job of the application's"
_PARTY: ContextVar[Hashable] = ContextVar("party", default=None)
IN_THREAD = (
    "An agent or a history that outlives the turn was used on a thread without the turn's context, "
    "where it could mix sessions. Use asyncio.to_thread or contextvars.copy_context().run."
)


class _Anyone(NamedTuple):
    """For a job that any turn may have queued. It equals no other party."""

    user: str
    session_id: str = ""


def note_application() -> None:
    """As the server is imported. Requests inherit this context, and threads do not."""
    _PARTY.set(APPLICATION)


def party() -> Hashable:
    """APPLICATION, or a turn's user and session. None for any other thread, unless the process is
    the application's."""
    if turn := CURRENT.get(None):
        return turn.user, turn.session_id
    given = _PARTY.get()
    if given is None and threading.current_thread() is threading.main_thread():
        _PARTY.set(given := APPLICATION)
    is_settled = given is APPLICATION or isinstance(given, _Anyone)
    if not is_settled and any(type(each) is SimpleQueue for each in _in_reach()):
        _PARTY.set(
            given := _Anyone(token_hex(8))
        )  # its `put` cannot be wrapped, so a turn may feed it
    if given is _ITS_JOB or (given is None and not process.is_borrowed()):
        return APPLICATION
    return given


def turn_served() -> tuple[str, str] | None:
    """The user and session, if this is a turn's work."""
    return served if isinstance(served := party(), tuple) else None


@cache
def follow_work() -> None:
    for kind, name, wrapper in (
        (threading.Thread, "start", _start),
        (ThreadPoolExecutor, "submit", _submit),
        (Queue, "put", _put),
    ):
        setattr(kind, name, wraps(method := getattr(kind, name))(wrapper(method)))


def _start(start: Callable[..., None]) -> Callable[..., None]:
    def started(thread: threading.Thread) -> None:
        if served := turn_served():
            vars(thread)["run"] = partial(_run_for, served, thread.run)
        start(thread)

    return started


def _submit(submit: Callable[..., Any]) -> Callable[..., Any]:
    def submitted(pool: Any, job: Any, /, *arguments: Any, **options: Any) -> Any:
        giver = _ITS_JOB if (giver := party()) is APPLICATION else giver
        return submit(pool, _run_for, giver, job, *arguments, **options)

    return submitted


def _put(put: Callable[..., None]) -> Callable[..., None]:
    def given(queue: Any, *arguments: Any, **options: Any) -> None:
        # Libraries keep connections in queues, and those hand over no work.
        if "_get" not in vars(queue) and _is_called_by_owner() and turn_served():
            queue._get = partial(_take, queue._get)  # its reader may be waiting in `get` already
        put(queue, *arguments, **options)

    return given


def _take(get: Callable[[], Any]) -> Any:
    if threading.current_thread() is not threading.main_thread():
        _PARTY.set(_Anyone(token_hex(8)))
    return get()


def _run_for(giver: Hashable, job: Any, /, *arguments: Any, **options: Any) -> Any:
    token = _PARTY.set(giver)
    try:
        return job(*arguments, **options)
    finally:
        _PARTY.reset(token)


def _is_called_by_owner() -> bool:
    callers = (frame.f_globals.get("__name__") for frame, _ in walk_stack(sys._getframe()))
    return is_owners(next((name for name in callers if name not in (__name__, "queue")), None))


def _in_reach() -> Iterator[Any]:
    """What the owner's functions that are running on this thread have a name for."""
    for frame, _ in walk_stack(sys._getframe()):
        if is_owners(frame.f_globals.get("__name__")):
            yield from list(frame.f_locals.values())
            own = getattr(frame.f_locals.get("self"), "__dict__", {})
            yield from (own.get(name, frame.f_globals.get(name)) for name in frame.f_code.co_names)
