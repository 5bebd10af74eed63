"""Fails a turn that would keep its conversation in an object that other users' turns get too."""

import gc
from functools import cache, wraps
from typing import Any
from weakref import WeakKeyDictionary

from agent_framework import Agent, AgentSession, ContextProvider

from ...core.context import LOCAL_USER, current_turn
from ...core.errors import ApiError, ToolError
from .. import threads
from .scope import SCOPE, Scope

_users: WeakKeyDictionary[AgentSession, str | None] = WeakKeyDictionary()
"""Who first ran an agent on a session. One that exists at start-up is nobody's."""


def disown_sessions() -> None:
    _guard_threads()
    for found in gc.get_objects():  # a tool's body may be all that knows of it
        if issubclass(type(found), AgentSession):
            _users[found] = None


@cache
def _guard_threads() -> None:
    @wraps(run := Agent.run)
    def guarded(agent: Any, *args: Any, **kwargs: Any) -> Any:
        turn, session = not SCOPE.get() and threads.turn_served(), kwargs.get("session")
        if turn and session and _users.setdefault(session, turn[0]) != turn[0]:
            raise ToolError(threads.IN_THREAD)
        return run(agent, *args, **kwargs)

    Agent.run = guarded  # type: ignore[method-assign, assignment]


def check_session(scope: Scope, session: object) -> None:
    user = current_turn().user
    if not isinstance(session, AgentSession):
        return
    scope.identities.add(session.session_id)
    if _users.setdefault(session, user) != user:
        # A tool's exception would only become its result, so the next model call fails too.
        scope.run.model_calls.refusal = refusal = ApiError(
            "turn_failed",
            "An agent was run on an AgentSession that all users share, such as one at module "
            "level. Make one in the tool, or use as_tool(propagate_session=True).",
        )
        raise refusal


def check_user(providers: list[ContextProvider]) -> None:
    """Mem0's and Redis's providers file memories under an id that is given once."""
    for provider in providers:
        fixed = getattr(provider, "user_id", None)
        if fixed and isinstance(fixed, str) and current_turn().user not in (LOCAL_USER, fixed):
            raise ApiError(
                "turn_failed",
                f"The agent's {type(provider).__name__} has a fixed user_id, so all users would "
                "share one memory. Make a provider that reads current_turn().user.",
            )
