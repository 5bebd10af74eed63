"""Agents and teams that a tool gets for itself, from wherever it keeps them.

All are shared from the moment that they exist, so what a turn does to one stays in that turn.
What cannot be kept apart in that way is refused before it runs.
"""

import gc
import re
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from strands import Agent
from strands.multiagent import Swarm
from strands.multiagent.graph import Graph

from ...core.context import LOCAL_USER, current_turn
from ...core.errors import ApiError
from . import shared
from .members import Member, Runner, members
from .origins import TURN, Turn, outside_job

NOT_SAVED = "The turn was not saved, since an agent that it met could mix sessions."
ANEW = "Create that agent anew, inside build_agent() or the tool that calls it."
MANAGED = f"Its context, memory or session manager, or its steering, outlives a turn. {ANEW}"
SET_UP = (
    "The turn that made it then changed its messages, state or system prompt, which no other turn "
    "may see. Pass those to its constructor, or make it at module level."
)
STORED = (
    "Its session_manager loaded a history whose id does not name the user. Put "
    "current_turn().user in that id, or remove the session_manager."
)
IN_THREAD = (
    "It ran in a thread that is outside the turn. Start that with asyncio.to_thread or "
    "contextvars.copy_context().run, or create the agent in the thread."
)
_jobs: WeakKeyDictionary[Runner, object] = WeakKeyDictionary()
"""Of those that belong to a thread of the owner's."""


def share_existing() -> None:
    kinds = {Agent, Graph, Swarm}
    for found in gc.get_objects():  # a closure or a cache may be all that knows of it
        if not kinds.isdisjoint(type(found).__mro__) and "_plugin_registry" in vars(found):
            shared.share(Member(found))


def build(build_agent: Callable[[], Any], turn: Turn) -> Any:
    """The members of what it returns need no sharing, which would slow every turn."""
    made = turn.building = []
    try:
        root = build_agent()
    finally:
        turn.building = None
    built = {member.runner for member in members(root)} if isinstance(root, Runner) else set()
    for runner in set(made) - built:
        shared.share(Member(runner))
    return root


def note_made(runner: Runner) -> None:
    turn, job = TURN.get(), outside_job()
    if turn and turn.building is not None:
        turn.building.append(runner)
    elif not job:
        shared.share(Member(runner), is_new=True)
    elif isinstance(job, Turn):
        _jobs[runner] = job


def problem_in_turn(runner: Runner, turn: Turn) -> str | None:
    if _jobs.get(runner, turn) is not turn:
        return IN_THREAD
    if shared.is_shared(runner) and id(runner) not in turn.own:
        if shared.keeps_more(runner):
            return MANAGED
        if shared.lacks_setup(runner):
            return SET_UP
    return STORED if isinstance(runner, Agent) and _has_foreign_history(runner) else None


def before_outside_run(runner: Runner) -> None:
    job = outside_job()
    if not job:  # as in a route of the owner's
        shared.keep_start(runner)
    elif isinstance(job, Turn) and id(runner) in job.own:
        shared.finish_setup(job, runner)
    elif shared.is_shared(runner) or _jobs.setdefault(runner, job) is not job:
        error = refusal(IN_THREAD)
        if isinstance(job, Turn):
            job.error = error
        raise error


def refusal(problem: str) -> ApiError:
    return ApiError("turn_failed", f"{NOT_SAVED} {problem}")


def _has_foreign_history(agent: Agent) -> bool:
    if (
        not (agent._session_manager and agent.messages)
        or (user := current_turn().user) == LOCAL_USER
    ):
        return False
    return not re.search(rf"(?<![^\W_]){re.escape(user)}(?![^\W_])", agent.session_id)
