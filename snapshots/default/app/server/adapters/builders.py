"""What the owner gives for an agent: the agent itself, or a function that builds one.

That function may be async, or a context manager. An adapter's constructor cannot wait for such a
build, so it raises `UnfinishedBuildError`, and `start` calls it again with the result.
"""

import asyncio
import inspect
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
)
from dataclasses import replace
from typing import Any
from weakref import WeakSet

from ..core.errors import StartupError
from .contract import Adapter, Setup

UNFINISHED = (Awaitable, AbstractAsyncContextManager, AbstractContextManager)
LEAVING: WeakSet[Any] = WeakSet()
"""The tasks that are leaving a builder's context manager. A cancellation would cut that short."""


class UnfinishedBuildError(Exception):
    def __init__(self, rest: AbstractAsyncContextManager[Any], is_trial: bool) -> None:
        self.rest, self.is_trial = rest, is_trial


class Builder:
    def __init__(self, given: Any, setup: Setup, kinds: Any, wanted: str) -> None:
        """`kinds` are the framework's classes, which may themselves be callable or context
        managers. `wanted` names them."""
        self._given, self._kinds, self._wanted = given, kinds, wanted
        self._finished = list(setup.finished_builds)
        if not isinstance(given, kinds):
            _check_function(given, wanted)

    def once(self) -> Any:
        """In a constructor: the agent for all sessions. It stays open until shutdown."""
        return self._at_start(is_trial=False)

    def trial(self) -> Any:
        """In a constructor: an agent that is only looked at."""
        return self._at_start(is_trial=True)

    def begin(self) -> Any:
        """The agent, or what `finish` gets it from."""
        return self._given if isinstance(self._given, self._kinds) else self._given()

    @asynccontextmanager
    async def finish(self, made: Any) -> AsyncIterator[Any]:
        """A context manager is told of a failure, but cannot swallow it."""
        stack = AsyncExitStack()
        failure: Any = (None, None, None)
        try:
            while self._is_unfinished(made):
                if isinstance(made, AbstractAsyncContextManager):
                    made = await stack.enter_async_context(made)
                elif isinstance(made, AbstractContextManager):
                    made = stack.enter_context(made)
                else:
                    made = await made
            yield self._checked(made)
        except BaseException:
            failure = sys.exc_info()
            raise
        finally:
            LEAVING.add(task := asyncio.current_task())
            try:
                await stack.__aexit__(*failure)
            finally:
                LEAVING.discard(task)

    def _at_start(self, is_trial: bool) -> Any:
        if self._finished:
            return self._finished.pop(0)
        if self._is_unfinished(made := self.begin()):
            raise UnfinishedBuildError(self.finish(made), is_trial)
        return self._checked(made)

    def _is_unfinished(self, made: Any) -> bool:
        return isinstance(made, UNFINISHED) and not isinstance(made, self._kinds)

    def _checked(self, made: Any) -> Any:
        if isinstance(made, self._kinds):
            return made
        problem = f"{_name(self._given)} must return {self._wanted}, not {type(made).__name__}."
        if inspect.isgenerator(made) or inspect.isasyncgen(made):
            problem += " If it yields one, add contextlib's contextmanager or asynccontextmanager."
        raise StartupError(problem)


async def start(
    make_adapter: Callable[[Setup], Adapter], setup: Setup, until_shutdown: AsyncExitStack
) -> tuple[Adapter, bool]:
    """The adapter, and whether its builder had to be awaited or entered."""
    finished: list[Any] = []
    while True:
        try:
            return make_adapter(replace(setup, finished_builds=finished)), bool(finished)
        except UnfinishedBuildError as error:
            rest, is_trial = error.rest, error.is_trial
        async with AsyncExitStack() as at_once:
            stack = at_once if is_trial else until_shutdown
            finished.append(await stack.enter_async_context(rest))


def _check_function(given: Any, wanted: str) -> None:
    if not callable(given) or isinstance(given, UNFINISHED):
        raise StartupError(
            f"create_app needs {wanted}, not {type(given).__name__}. It also takes a function "
            "that builds one: give it the function itself, without calling it."
        )
    try:
        inspect.signature(given, follow_wrapped=_passes_arguments_on(given)).bind()
    except ValueError:  # compiled code need not have a signature
        return
    except TypeError as error:
        raise StartupError(
            f"{_name(given)} is called with no arguments, and cannot be: {error}. Give create_app "
            "a lambda that passes those which are the same for everyone. Tools and nodes can read "
            "the caller from current_turn()."
        ) from None


def _passes_arguments_on(function: Any) -> bool:
    """Python's own decorators do, where another may supply the arguments itself."""
    module = getattr(function, "__globals__", {}).get("__name__", type(function).__module__)
    return module in ("contextlib", "functools")


def _name(function: Any) -> str:
    return f"{getattr(function, '__name__', type(function).__name__)}()"
