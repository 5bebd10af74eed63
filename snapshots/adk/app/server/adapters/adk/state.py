"""An ADK session as JSON, and back.

Stored: `events`, the session's `state` and `artifacts`, the `agents`' names, and the `active` one.
`given` has what the owner's `context` function last gave for each key of the state.
"""

import inspect
import re
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, Protocol

from google.adk.agents import BaseAgent
from google.adk.events import Event
from google.adk.sessions import BaseSessionService, Session, State
from google.adk.workflow import BaseNode
from google.genai.types import Content, Part

from ...core.context import TurnContext, current_turn
from ...core.errors import ApiError, UnreadableStateError
from ...core.events import Prompt
from ..contract import Run
from .agents import everyone
from .services import NO_APP_STATE, refuse, refuse_without_memory
from .settling import settle
from .stored import Stored, calls_in, dump, edit_call, load, parts_in, plain


class UserState(Protocol):
    """The `user:` keys, which all of a user's sessions share."""

    def load(self) -> dict[str, Any]: ...

    def save(self, state: dict[str, Any]) -> None: ...


class History(BaseSessionService):
    """The session service of one turn. It holds a private copy of one session."""

    def __init__(
        self, run: Run, app_name: str, root: BaseNode, agents: list[str], user: UserState | None
    ) -> None:
        self._run = run
        self._root = root
        self._agents = agents
        self._user = user
        self._written: dict[str, Any] | None = None
        """The state as events have written it, from the run's first event on."""
        shared = user.load() if user else {}
        saved = _from_seed(run, agents[0]) if run.state is None else run.state
        try:
            renamed = _renamed(saved["agents"], agents)
            events = saved["events"]
            if run.settled:
                is_workflow = not isinstance(root, BaseAgent)
                events = settle(saved, run.settled, is_workflow)
            self._kept = _window(run, events)
            if renamed:
                self._kept = [_rename(event, renamed) for event in self._kept]
            for call_id, decision in run.answers.decisions.items():
                if decision.arguments is not None:
                    edit_call(self._kept, call_id, decision.arguments)
            self._saved_keys = set(saved["state"])
            self._given = dict(saved.get("given", {}))
            self.artifacts = dict(saved.get("artifacts", {}))
            # ADK goes on with whoever spoke last, which the window may have cut off.
            marker = Event(author=renamed.get(saved["active"], saved["active"]), timestamp=0)
            turn = current_turn()
            self.session = Session(
                id=turn.session_id,
                app_name=app_name,
                user_id=turn.user,
                state=saved["state"] | shared,
                events=[marker, *map(load, self._kept)],
            )
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise UnreadableStateError("its state is not an ADK session") from error

    async def give(self, context: Callable[[TurnContext], Any] | None) -> None:
        """A value is set where the state lacks its key, or the function gave another last time."""
        made = self._run.owners_context(context) if context else {}
        made = await made if inspect.isawaitable(made) else made
        if not isinstance(made, Mapping):
            raise ApiError("turn_failed", "With ADK, `context=` must give a dict of state values.")
        for key, value in made.items():
            if key.startswith(State.TEMP_PREFIX):
                self.session.state[key] = value
            elif isinstance(self._run.input, Prompt):  # an approved call runs on what was shown
                value = plain(value)
                if key not in self.session.state or self._given.get(key, value) != value:
                    self.session.state[key] = deepcopy(value)
                self._given[key] = value

    def export(self, active: str) -> dict[str, Any]:
        events = [*self._kept, *map(dump, self.session.events[1 + len(self._kept) :])]
        return self.with_data({"agents": self._agents, "active": active, "events": events})

    def with_data(self, saved: Stored) -> Stored:
        """`saved`, with the state and the artifacts as they are by now."""
        dropped = self._unshared()
        state = {
            key: value
            for key, value in self.session.state.items()
            if not key.startswith(State.TEMP_PREFIX) and key not in dropped
        }
        for node in everyone(self._root):  # an `output_schema` may have dates, for one
            if (key := getattr(node, "output_key", None)) in state:
                state[key] = plain(state[key])
        if self._user:
            self._user.save({k: state.pop(k) for k in [*state] if k.startswith(State.USER_PREFIX)})
        saved.pop("artifacts", None)
        optional = {"artifacts": self.artifacts, "given": self._given}
        return saved | {"state": state} | {name: each for name, each in optional.items() if each}

    def refuse_unshared(self) -> None:
        for key in self._unshared():
            if key.startswith(State.USER_PREFIX):
                refuse_without_memory("a `user:` key")
            refuse(ApiError("turn_failed", f"The turn was not saved. {NO_APP_STATE}"))

    def _unshared(self) -> list[str]:
        """New keys that promise a sharing which cannot be had. A session keeps those it has."""
        prefixes = (State.APP_PREFIX,) if self._user else (State.APP_PREFIX, State.USER_PREFIX)
        keys = [*self.session.state]
        return [key for key in keys if key.startswith(prefixes) and key not in self._saved_keys]

    async def get_session(self, *, user_id: str, session_id: str, **_: Any) -> Session | None:
        """The runner gets the session itself. Code that it runs gets a copy, as from a database."""
        if (user_id, session_id) != (self.session.user_id, self.session.id):
            return None
        if self._written is None:
            return self.session
        state = {k: v for k, v in self._written.items() if not k.startswith(State.TEMP_PREFIX)}
        copied = {"state": deepcopy(state), "events": self.session.events[1:]}
        return self.session.model_copy(update=copied)

    async def append_event(self, session: Session, event: Event) -> Event:
        if self._written is None:
            self._written = dict(self.session.state)
        await super().append_event(session, event)
        if not event.partial:
            self._written |= event.actions.state_delta
            if session is not self.session:
                await super().append_event(self.session, event)
        return event

    async def create_session(self, **_: Any) -> Any:
        raise NotImplementedError("A turn can reach only its own session.")

    list_sessions = delete_session = create_session


def _from_seed(run: Run, root: str) -> dict[str, Any]:
    events = []
    for message in run.seed:
        author, role = ("user", "user") if message.role == "user" else (root, "model")
        content = Content(role=role, parts=[Part(text=message.content)])
        events.append(dump(Event(author=author, content=content)))
    return {"agents": [root], "active": root, "state": {}, "events": events}


def _window(run: Run, events: list[Stored]) -> list[Stored]:
    """A task agent can work for many turns. While it is in the window, so is what started it."""
    kept = run.window(events, _starts_turn)
    dropped = events[: len(events) - len(kept)]
    if not dropped:
        return kept
    edge = kept[0] if kept else dropped[-1]
    scope = edge.get("isolation_scope")
    finished = "output" in edge or edge.get("node_info", {}).get("message_as_output")
    if not scope or finished:
        return kept
    opening = [
        event
        for event in dropped
        if event.get("invocation_id") == edge["invocation_id"]
        and ("isolation_scope" not in event or "output" in event or scope in _call_ids(event))
    ]
    # ADK tells that a task is open by its last event.
    return opening + (kept or [{key: edge[key] for key in edge if key != "content"}])


def _call_ids(event: Stored) -> list[str]:
    return [call.get("id", "") for call in calls_in(event)]


def _starts_turn(event: Stored) -> bool:
    return event["author"] == "user" and any("text" in part for part in parts_in(event))


def _renamed(old: list[str], new: list[str]) -> dict[str, str]:
    """New names for those that are gone: ADK would quote their replies as a stranger's.

    The agents that appeared take over from them in order, and the root from any left over.
    """
    appeared = (name for name in new if name not in old)
    return {name: next(appeared, new[0]) for name in old if name not in new}


def _rename(event: Stored, names: dict[str, str]) -> dict[str, Any]:
    actions = event.get("actions", {})
    for holder, key in (
        (event, "author"),
        (event, "branch"),
        (event.get("node_info", {}), "path"),
        (actions, "transfer_to_agent"),
        (actions.get("agent_state") or {}, "current_sub_agent"),
    ):
        if holder.get(key):
            holder[key] = re.sub(r"[^./@]+", lambda name: names.get(name[0], name[0]), holder[key])
    return event
