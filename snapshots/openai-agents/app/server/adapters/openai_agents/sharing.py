"""A `Session` that exists at start-up would hold all users' words, so each conversation gets a
stand-in for it, which is saved with the turn."""

import gc
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from weakref import finalize

from agents import SessionSettings

from ...core.context import LOCAL_USER, current_turn
from ...core.errors import ApiError, ToolError
from .. import threads
from . import private
from .closures import held_by
from .scope import SCOPE, Scope
from .team import Team, numbered

METHODS = ("get_items", "add_items", "pop_item", "clear_session")
FOREIGN_HISTORY = (
    "has a history, and its id does not name the user. Put current_turn().user in the id, or keep "
    "the id in current_turn().state."
)
_USERS: dict[int, str] = {}
"""Who first used each session that was made after start-up, by its `id`."""


class History:
    def __init__(self, shared: Any, items: list[Any]) -> None:
        self.session_id = _name(shared)
        self.session_settings: SessionSettings | None = getattr(shared, "session_settings", None)
        self.items = items

    async def get_items(self, limit: int | None = None) -> list[Any]:
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        return self.items[0 if limit is None else max(len(self.items) - limit, 0) :]

    async def add_items(self, items: list[Any]) -> None:
        self.items += items

    async def pop_item(self) -> Any:
        return self.items.pop() if self.items else None

    async def clear_session(self) -> None:
        self.items.clear()


def shared_sessions(team: Team) -> dict[str, list[Any]]:
    """All that exist, by the key they are saved at. Those that the agents' code holds come in a
    fixed order, which tells apart two of one name. The others of one name share a history."""
    code = [private.code_of(tool) for tool in team.function_tools()]
    for agent in team.agents.values():
        guardrails: list[Any] = [*agent.input_guardrails, *agent.output_guardrails]
        code += [agent.instructions, *(each.guardrail_function for each in guardrails)]
    threads.follow_work()
    found: dict[str, list[Any]] = {}
    unplaced = {id(session): session for session in _existing()}
    for session in unplaced.values():
        _divert(session)
    for value in held_by(*code):
        if unplaced.pop(id(value), None) is not None:
            found[numbered(_name(value), found)] = [value]
    for session in unplaced.values():
        found.setdefault(f"{type(session).__name__}:{_name(session)}", []).append(session)
    return found


def for_this_turn(scope: Scope, session: Any) -> Any:
    """What `Runner` is to use in its place."""
    if (stand_in := scope.stand_ins.get(id(session))) is not None:
        return stand_in
    user = current_turn().user
    if id(session) not in _USERS:
        with suppress(TypeError):  # None, or an object with slots
            finalize(session, _USERS.pop, id(session), None)
            _USERS[id(session)] = user
        if _may_be_anothers(session):
            _refuse_history(scope, session)
    elif _USERS[id(session)] != user:
        remedy = "Make it at module level or in build_agent(), and each conversation gets its own."
        raise _refusal(scope, session, f"holds another user's words. {remedy}")
    return session


def _may_be_anothers(session: Any) -> bool:
    """Whether one of the SDK's is opened, from a lasting store, by an id that anyone might use."""
    turn, name, path = current_turn(), _name(session), str(getattr(session, "db_path", ""))
    if not type(session).__module__.startswith("agents.") or path == ":memory:":
        return False
    names_user = re.search(rf"(?<![^\W_]){re.escape(turn.user)}(?![^\W_])", f"{path} {name}")
    is_kept = json.dumps(name) in json.dumps(turn.state, default=str)
    return bool(name) and not (turn.user == LOCAL_USER or names_user or is_kept)


def _refuse_history(scope: Scope, session: Any) -> None:
    """At its first read, which is the runner's."""

    async def get_items(*arguments: Any, **options: Any) -> Any:
        if items := await read(*arguments, **options):
            raise _refusal(SCOPE.get() or scope, session, FOREIGN_HISTORY)
        session.get_items = read
        return items

    read, session.get_items = session.get_items, get_items


def _refusal(scope: Scope, session: Any, problem: str) -> ApiError:
    """The exception alone would pass for a tool's failure, and the turn would go on."""
    error = ApiError("turn_failed", f"A helper's {type(session).__name__} {problem}")
    scope.run.model_calls.refusal = error
    return error


def _existing() -> Iterator[Any]:
    """Whatever holds them: no walk from the agents could find every one."""
    objects = gc.get_objects()
    kinds = {
        id(kind)
        for kind in {id(type(each)): type(each) for each in objects}.values()
        if all(any(name in vars(base) for base in kind.__mro__) for name in METHODS)
    }
    return (each for each in objects if id(type(each)) in kinds and type(each) is not History)


def _divert(session: Any) -> None:
    """For code that reads or writes the session itself."""

    def diverted(name: str) -> Any:
        if hasattr(own := getattr(session, name), "is_diverted"):  # by an earlier adapter
            return own

        async def call(*arguments: Any, **options: Any) -> Any:
            stand_in = (scope := SCOPE.get()) and scope.stand_ins.get(id(session))
            if not scope and threads.turn_served():
                raise ToolError(threads.IN_THREAD)
            return await (getattr(stand_in, name) if stand_in else own)(*arguments, **options)

        vars(call)["is_diverted"] = True
        return call

    with suppress(AttributeError):  # it has slots
        for name in METHODS:
            object.__setattr__(session, name, diverted(name))


def _name(session: Any) -> str:
    try:
        return str(session.session_id)
    except (AttributeError, ValueError):  # one at OpenAI has no id until it is used
        return ""
