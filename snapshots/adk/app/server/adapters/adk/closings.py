"""Whether content from an `after_agent_callback` replaces the agent's messages, or follows them.

ADK adds it as an event either way, and its words do not say which is meant. But only a callback
that has read the messages can be redacting them, and that one can repeat what it wants kept.
"""

from itertools import dropwhile
from typing import Any

from google.adk.agents import BaseAgent, Context
from google.adk.events import Event
from google.adk.sessions import Session, State

from .agents import members
from .stored import text_of


class Closing:
    def __init__(self, context: Context, said: list[Event], keys: set[str]) -> None:
        self.actions, self.said, self.keys = context.actions, said, keys
        self.has_read = False
        # The context is these callbacks' alone.
        real = context._invocation_context
        watched = _WatchedSession(real.session, self)
        context._invocation_context = real.model_copy(update={"session": watched})
        context.state.__class__ = _WatchedState
        vars(context.state)["closing"] = self
        vars(context)["add_session_to_memory"] = Context(real).add_session_to_memory


class Closings:
    """One turn's."""

    def __init__(self) -> None:
        self.replaced: dict[str, list[Event]] = {}
        """By the id of a callback's event."""
        self._latest: dict[str, Closing] = {}
        self._written: dict[str, set[str]] = {}
        self._ends: dict[str, int] = {}

    def watch(self, agent: BaseAgent, context: Context) -> None:
        """Before its callbacks. An agent in a loop has them once for each round."""
        names, events = {each.name for each in members(agent)}, context.session.events
        previous = self._latest.get(agent.name)
        own = (
            event
            for event in events[self._ends.get(agent.name, 0) :]
            if event.invocation_id == context.invocation_id and event.author in names
            if not (previous and previous.actions is event.actions)
        )
        said = [e for e in dropwhile(_is_silent, own) if not e.get_function_responses()]
        keys = {key for event in said for key in self._written.get(event.id, ())}
        self._latest[agent.name], self._ends[agent.name] = Closing(context, said, keys), len(events)

    def pass_plugins(self, agent: BaseAgent) -> None:
        """None gave content, so what they have read is of no account."""
        if closing := self._latest.get(agent.name):
            closing.has_read = False

    def note(self, event: Event) -> None:
        """Before the session takes it, and drops its `temp:` keys."""
        self._written[event.id] = set(event.actions.state_delta)
        closing = self._latest.get(event.author)
        if closing and closing.actions is event.actions and closing.has_read and event.content:
            self.replaced[event.id] = closing.said


class _WatchedSession:
    def __init__(self, session: Session, closing: Closing) -> None:
        self._session, self._closing = session, closing

    def __getattribute__(self, name: str) -> Any:
        own = object.__getattribute__(self, "__dict__")
        is_blind = name in ("id", "app_name", "user_id", "__class__")
        if not is_blind and (name != "state" or own["_closing"].keys):
            own["_closing"].has_read = True
        return getattr(own["_session"], name)


class _WatchedState(State):
    """An `output_key` holds a message, and a model's callback may have stored a verdict on it."""

    closing: Closing

    def __contains__(self, key: Any) -> bool:
        self.closing.has_read |= key in self.closing.keys
        return super().__contains__(key)

    def __getitem__(self, key: str) -> Any:
        self.closing.has_read |= key in self.closing.keys
        return super().__getitem__(key)

    def to_dict(self) -> dict[str, Any]:
        self.closing.has_read |= bool(self.closing.keys)
        return super().to_dict()


def _is_silent(event: Event) -> bool:
    return not text_of(event)
