"""What the server changes of its process and its event loop, and how it puts that back.

`agent serve` takes the process. A project of its own, run some other way, borrows it while it runs.
A guest has only the event loop's wrappers, which pass on all that is not the server's.
"""

import asyncio
import atexit
import gc
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

from . import logs
from .context import CURRENT, ToolThreads
from .environment import env_file_loaded

T = TypeVar("T")
P = ParamSpec("P")
GARBAGE_THRESHOLD = 20_000
"""By default Python looks for garbage many times in each turn, and all through start-up."""
_INSIDE = ContextVar("inside", default=False)
_changes: dict[Hashable, ExitStack] = {}
_users: Counter[Hashable] = Counter()
_changing = threading.Lock()
_taken = threading.Event()


def take(log_level: str) -> None:
    """Until it exits."""
    gc.set_threshold(GARBAGE_THRESHOLD)
    (held := ExitStack()).enter_context(borrowed(log_level))
    atexit.register(held.close)  # later, Python would close it with its modules half gone
    _taken.set()


def is_taken() -> bool:
    return _taken.is_set()


def is_borrowed() -> bool:
    """Or taken. An adapter may then use its framework's global switches."""
    return ".env" in _users


@contextmanager
def borrowed(log_level: str) -> Iterator[None]:
    with _shared(logs, logs.configured(log_level)), _shared(".env", env_file_loaded()):
        yield


@contextmanager
def inside(is_inside: bool = True) -> Iterator[None]:
    """Marks the server's own work, and every task that it starts."""
    token = _INSIDE.set(is_inside)
    try:
        yield
    finally:
        _INSIDE.reset(token)


def outside(call: Callable[P, Awaitable[T]]) -> Callable[P, Awaitable[T]]:
    """For a call back into the application that the server is in."""

    async def unmarked(*arguments: P.args, **options: P.kwargs) -> T:
        with inside(False):
            return await call(*arguments, **options)

    return unmarked


def loop_wrapped() -> AbstractContextManager[None]:
    """Inside, each blocking call gets a thread. In a turn, `sys.exit()` is an ordinary error.

    The loop's executor and task factory stay the owner's, who may set them at any time.
    """
    loop = asyncio.get_running_loop()
    return _shared(loop, _wrapped(loop))


@contextmanager
def _wrapped(loop: asyncio.AbstractEventLoop) -> Iterator[None]:
    run, create, threads = loop.run_in_executor, loop.create_task, ToolThreads()

    def run_in_executor(executor: Any, func: Any, *arguments: Any) -> Any:
        return run(threads if executor is None and _INSIDE.get() else executor, func, *arguments)

    def create_task(coro: Any, **options: Any) -> Any:
        if not (CURRENT.get(None) or CURRENT in (options.get("context") or ())):
            return create(coro, **options)
        task = create(_without_exit(coro), **options)
        task.add_done_callback(lambda _: coro.close())  # one that is cancelled at once never ran it
        return task

    own, wrappers = vars(loop), {"run_in_executor": run_in_executor, "create_task": create_task}
    before = {name: own[name] for name in wrappers if name in own}
    own.update(wrappers)
    try:
        yield
    finally:
        for name in wrappers:
            del own[name]
        own.update(before)


async def _without_exit(work: Awaitable[T]) -> T:
    try:
        return await work
    except SystemExit as error:
        raise RuntimeError("the task raised SystemExit") from error


@contextmanager
def _shared(key: Hashable, change: AbstractContextManager[None]) -> Iterator[None]:
    """Several servers may run at once. The first makes a change, and the last undoes it."""
    with _changing:
        if not _users[key]:
            (made := ExitStack()).enter_context(change)
            _changes[key] = made
        _users[key] += 1
    try:
        yield
    finally:
        with _changing:
            _users[key] -= 1
            if not _users[key]:
                del _users[key]
                _changes.pop(key).close()
