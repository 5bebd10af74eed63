"""Who is calling, and what a tool can learn about the turn that called it."""

import asyncio
import inspect
import json
import threading
from collections.abc import Awaitable, Callable, Sequence, Set
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from typing import Any, TypeVar

from .errors import ApiError, ToolError
from .files import File
from .memory import NO_MEMORY, Memory

T = TypeVar("T")
LOCAL_USER = "local"
"""Everyone, when the server does not tell callers apart."""


@dataclass(frozen=True)
class Caller:
    user: str
    token: str | None = field(default=None, repr=False)
    roles: Set[str] = frozenset()

    def need_token(self) -> None:
        """Raises if the caller sent a token, and this process does not have it."""


@dataclass(frozen=True)
class TurnContext:
    user: str
    session_id: str
    context: dict[str, Any]
    """Whatever the client sent as `context`: untrusted, and gone after this turn."""
    state: dict[str, Any]
    """JSON values saved with the session, for frameworks that have no session state."""
    shared: dict[str, Any]
    """JSON values saved with the session and published to AG-UI clients."""
    _token: str | None = field(repr=False)
    files: Sequence[File] = field(default=(), repr=False)
    """Those sent with the prompt, each with its `name`, `media_type` and `data`."""
    progress: Callable[[str], None] = field(default=lambda message: None, repr=False)
    """Tell the client what a long tool is doing. It is not stored, nor shown to the model."""
    agent: str = ""
    """The name of the agent that the turn was sent to."""
    _attach: Callable[[File], None] = field(default=lambda file: None, repr=False)
    _memory: Memory | ApiError | None = field(default=None, repr=False)
    _approver: Callable[[], str | None] = field(default=lambda: None, repr=False)
    _once: Callable[[str, Callable[[], Awaitable[Any]]], Awaitable[Any]] = field(
        default=lambda name, run: run(), repr=False
    )
    _need_token: Callable[[], None] = field(default=lambda: None, repr=False)

    @property
    def token(self) -> str | None:
        """The caller's bearer token, for calling other services in their name."""
        self._need_token()
        return self._token

    async def step(self, name: str, function: Callable[[], Any]) -> Any:
        """Run a plain or async function, and give its result, which must be JSON. A job that is
        resumed gets that result again, and does not run the function a second time."""

        async def run() -> Any:
            is_async = inspect.iscoroutinefunction(function)
            result = function() if is_async else await asyncio.to_thread(function)
            return json.loads(json.dumps(await result if inspect.isawaitable(result) else result))

        return await self._once(name, run)

    @property
    def approver(self) -> str | None:
        """In a tool: the user who approved this call. None if it needed no approval."""
        return self._approver()

    def attach(self, name: str, data: bytes | str, media_type: str | None = None) -> str:
        """Give the user a file to download. Returns text for the tool's result, which tells the
        model of it, and shows it an image, a PDF or short text."""
        try:
            self._attach(file := File.from_tool(name, media_type, data))
        except ApiError as error:
            raise ToolError(error.message) from None
        if file.is_media:
            return file.text
        return f"[The user can download this file: {file.id}]\n{file.text}"

    @property
    def memory(self) -> Memory:
        """What is kept about the user, across sessions. Writes commit with the turn."""
        if self._memory is None or isinstance(self._memory, ApiError):
            raise self._memory or ApiError("turn_failed", NO_MEMORY)
        return self._memory


CURRENT: ContextVar[TurnContext] = ContextVar("turn")
_ON_TOOL_THREAD: ContextVar[bool] = ContextVar("on_tool_thread", default=False)


def current_turn() -> TurnContext:
    """The running turn. Works in tools, hooks and context providers, sync or async."""
    try:
        return CURRENT.get()
    except LookupError:
        raise RuntimeError("current_turn() works only while the server runs a turn") from None


def on_tool_thread() -> bool:
    """Or on a thread that one started. `asyncio.to_thread` brings a context of its own."""
    return _ON_TOOL_THREAD.get() or threading.current_thread().name == ToolThreads.__name__


class ToolThreads(ThreadPoolExecutor):
    """Runs the server's blocking calls, each on a daemon thread that can see `current_turn()`.

    A blocking tool cannot be stopped, so in a fixed pool a few stuck ones would starve every
    session and keep the process from exiting.
    """

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()

        def call() -> None:
            _ON_TOOL_THREAD.set(True)
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(fn(*args, **kwargs))
                except (SystemExit, StopIteration) as error:
                    # On the event loop, one would end the server and the other hang the turn.
                    future.set_exception(RuntimeError(f"the call raised {type(error).__name__}"))
                except BaseException as error:
                    future.set_exception(error)

        name = ToolThreads.__name__
        threading.Thread(target=copy_context().run, args=(call,), name=name, daemon=True).start()
        return future
