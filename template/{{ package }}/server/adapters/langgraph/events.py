"""Turns a graph's stream into the turn's reply.

Text is shown as it streams. What stays is what the graph's `messages` end with, since any node
or middleware may rewrite, replace or remove a message.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    HumanMessage,
    ToolMessage,
    convert_to_messages,
)
from langgraph.types import Interrupt

from ...core.errors import ApiError
from ...core.events import Prompt
from ..tool_calls import as_call
from . import history
from .revisions import Revisions, text_of
from .scope import Scope
from .state import INTERRUPT, TurnSaver, path_of

MODES: Any = ["custom", "tools", "messages", "tasks", "updates", "values"]
FILTERS = (".after_model", "post_model_hook")
ASIDES = (".before_agent", ".before_model")
"""A model that these hooks call is a judge or a summariser."""
ANSWER_ELSEWHERE = (
    "The turn was not saved: the graph added no answer to `messages`, and the server cannot tell "
    "which of its other keys the user may see. Add the answer to `messages`, or return it as "
    "`structured_response`."
)
Namespace = tuple[str, ...]
Identity = str | int
Messages = dict[Identity, BaseMessage]


@dataclass(eq=False)
class _Shown:
    """One message of the reply, under every identity that the graph has given it."""

    identities: set[Identity]
    speaker: str | None
    key: str
    """The reply's name for it, which outlasts a pause."""
    text: str = ""
    ended: bool = False
    lasting: bool = False
    """It has been among the outermost graph's messages."""


class Events:
    def __init__(self, scope: Scope, saver: TurnSaver, team: bool) -> None:
        self.interrupts: dict[str, Interrupt] = {}
        self.at_breakpoint = False
        self._scope, self._saver, self._team = scope, saver, team
        self._reply = scope.run.reply
        # It holds the messages too: one that has no id is known by its address.
        self._known: dict[Identity, Any] = {_identity(m): m for _, m in history.unapplied(saver)}
        self._shown: dict[Identity, _Shown] = {}
        self._states: dict[Namespace, Messages] = {}
        self._prompts: dict[Namespace, Identity | None] = {}
        self._proposals: dict[Namespace, Messages] = defaultdict(dict)
        self._callers: dict[str, Identity] = {}
        self._author: str | None = None
        self._answered = False
        self._revisions = Revisions(self._reply)
        self._input: set[Identity] = set()
        self._last_texts: list[str] | None = None
        if self._reply.messages():
            self._restore()

    def _restore(self) -> None:
        """Take up the messages that a pause withheld. Those with no id are known by their text."""
        outermost = {_identity(message) for message in self._saver.values.get("messages", ())}
        stored = [m for values, key in history.histories(self._saver) for m in values[key]]
        stored += [message for _, message in history.unapplied(self._saver)]
        by_text = {str(m.text): _identity(m) for m in stored if isinstance(m, BaseMessage)}
        held = {_identity(message) for message in stored}
        for key, text in self._reply.messages().items():
            identity = str(key) if key in held or not text else by_text.get(text, str(key))
            shown = _Shown({identity}, None, str(key), text, True, identity in outermost)
            self._shown[identity] = shown
            self._answered |= shown.lasting

    def take(self, namespace: Namespace, mode: str, data: Any) -> None:
        if mode == "tasks" and "input" not in data:
            self._scope.entered[path_of("|".join(namespace))].add(data["name"])
        elif mode == "messages":
            chunk, details = data
            tasks = tuple(details.get("langgraph_checkpoint_ns", "").split("|"))
            is_aside = details.get("langgraph_node", "").endswith(ASIDES) or self._in_tool(tasks)
            if isinstance(chunk, AIMessageChunk) and not is_aside:
                self._stream(chunk, self._speaker(tasks, details.get("lc_agent_name")))
        elif mode == "custom":
            self._scope.progress(data, "")
        elif mode == "tools":
            if data["event"] == "tool-output-delta":
                self._scope.progress(data["delta"], data["tool_call_id"])
        elif mode == "updates":
            self._update(namespace, data)
        elif self._in_tool(namespace):
            if mode == "values" and isinstance(data, dict):
                self._revisions.see(history.messages_of(data))
        elif mode == "values":
            # At a pause, the outermost graph shows writes that its checkpoint does not have yet.
            if isinstance(data, dict) and (namespace or not self.interrupts):
                self._compare(namespace, data.get("messages"))
        elif not data["name"].endswith(FILTERS):
            self._show_calls(namespace)

    def finish(self, needs_answer: bool) -> str | None:
        """Returns the text of the graph's last message, unless that is the user's."""
        # Again, since a filter may have changed a message in place and returned nothing.
        self._compare((), self._saver.values.get("messages"))
        kept = set(self._states.get((), ()))
        if self.interrupts:
            kept |= {_identity(m) for v, key in history.histories(self._saver) for m in v[key]}
            for namespace, message in history.unapplied(self._saver):
                kept.add(identity := _identity(message))
                if identity not in self._known and not self._in_tool(namespace):
                    self._add(namespace, identity, message, {})
        self._drop_all_but(kept)
        if self._reply.held:
            self._drop_unfiltered(kept, needs_answer)
        for namespace in list(self._proposals):
            self._show_calls(namespace)
        self._revisions.finish()
        for identity, last in list(self._states.get((), {}).items())[-1:]:
            is_new = identity not in self._input and isinstance(last, AIMessage | ToolMessage)
            if identity in self._shown or is_new:
                return str(last.text)
        return None

    def _stream(self, chunk: AIMessageChunk, speaker: str | None) -> None:
        identity = _identity(chunk)
        if text := str(chunk.text):
            shown = self._shown.setdefault(identity, _Shown({identity}, speaker, _key(identity)))
            if not shown.ended:
                shown.text += text
                self._reply.say(text, shown.key, speaker)
        if chunk.chunk_position == "last" and identity in self._shown:
            self._set(self._shown[identity], self._shown[identity].text)

    def _update(self, namespace: Namespace, data: dict[str, Any]) -> None:
        self.interrupts |= {item.id: item for item in data.get(INTERRUPT, ())}
        self.at_breakpoint |= data.get(INTERRUPT) == ()
        for node, update in data.items():
            if not namespace and isinstance(update, dict) and "messages" in update:
                self._author = node
            if not namespace and isinstance(update, dict) and update:
                texts = [value.strip() for value in update.values() if isinstance(value, str)]
                self._last_texts = texts or self._last_texts or []
            # Results are shown as they come, not when the step's slowest call has ended.
            for message in history.messages_in(update):
                if not isinstance(message, ToolMessage) or _identity(message) in self._known:
                    continue
                if not self._in_tool(namespace) or message.tool_call_id in self._scope.run.answers:
                    self._show_result(message)
                    self._revisions.see([message])

    def _compare(self, namespace: Namespace, items: Any) -> None:
        """Follow one step of a graph. Its first state is its input, in which nothing is new."""
        if not isinstance(items, list):
            return
        now = {_identity(item): _as_message(item) for item in items}
        before = self._states.get(namespace)
        self._states[namespace] = now
        if before is None:
            self._prompts[namespace] = _last_prompt(now)
            self._revisions.see(list(now.values()))
            if not namespace and isinstance(self._scope.run.input, Prompt):
                self._input = set(now)
        else:
            self._follow(namespace, before, now)
        self._known |= {_identity(item): item for item in items}

    def _follow(self, namespace: Namespace, before: Messages, now: Messages) -> None:
        gone = {identity: before[identity] for identity in before.keys() - now.keys()}
        prompt = self._prompts[namespace]
        cut = bool(gone) and prompt not in now
        start = _last_prompt(now) if cut else prompt
        order = list(now)
        recent = order[order.index(start) + 1 :] if start in now else order
        new = {identity: now[identity] for identity in recent if identity not in self._known}
        for identity in now.keys() & self._shown.keys():
            self._set(self._shown[identity], str(now[identity].text))
        for identity, message in new.items():
            self._adopt(identity, message, now)
        answered = any(isinstance(message, AIMessage) for message in new.values())
        # A history that was only cut short takes nothing back, but a guard may wipe an exchange.
        takes_back = answered or not cut or (self._reply.held and list(before)[-1] in gone)
        if takes_back:
            for shown in (self._shown[identity] for identity in gone.keys() & self._shown.keys()):
                if not shown.identities & now.keys():
                    self._set(shown, "")
        if not namespace:
            self._answered |= answered or any(identity in self._shown for identity in recent)
            for identity in now.keys() & self._shown.keys():
                self._shown[identity].lasting = True
            if not self.interrupts:
                self._drop_all_but(())
        for identity, message in new.items():
            self._add(namespace, identity, message, gone)
        self._revisions.see(list(now.values()), gone.values() if takes_back else ())

    def _adopt(self, identity: Identity, message: BaseMessage, now: Messages) -> None:
        """A new message with the text of one that the graph lacks is that one, rewrapped."""
        if identity in self._shown or isinstance(message, ToolMessage):
            return
        for shown in list(self._shown.values()):
            same = shown.text and shown.text == message.text
            if same and not shown.identities & now.keys():
                self._shown[identity] = shown
                shown.identities.add(identity)
                self._set(shown, shown.text)
                return

    def _add(
        self, namespace: Namespace, identity: Identity, message: BaseMessage, gone: Messages
    ) -> None:
        if isinstance(message, ToolMessage):
            self._show_calls(namespace)
            self._show_result(message)
        elif isinstance(message, AIMessage):
            # After a pause, what is rewrapped may have been shown by the turn before.
            repeated = any(
                isinstance(m, AIMessage) and m.text == message.text for m in gone.values()
            )
            if identity not in self._shown and not (repeated and self._scope.run.answers.decisions):
                speaker = self._speaker(namespace, message.name)
                shown = _Shown({identity}, speaker, _key(identity), lasting=not namespace)
                self._shown[identity] = shown
                self._set(shown, str(message.text))
            self._proposals[namespace][identity] = message

    def _drop_all_but(self, kept: Iterable[Identity]) -> None:
        """What never reached the graph's messages was a draft, a route or a failed attempt.

        It stays if it is all that there is: some graphs answer in another key.
        """
        for shown in list(self._shown.values()):
            loose = not (shown.lasting or shown.identities.intersection(kept))
            self._set(shown, "" if loose and self._answered else shown.text)

    def _drop_unfiltered(self, kept: set[Identity], needs_answer: bool) -> None:
        """Such text has passed the graph's nodes only if it is the last text that they wrote."""
        loose = [s for s in self._shown.values() if s.text and not s.lasting]
        loose = [shown for shown in loose if not shown.identities & kept]
        for shown in loose:
            self._set(shown, shown.text if self._last_texts == [shown.text.strip()] else "")
        is_silent = not any(shown.text for shown in self._shown.values())
        if needs_answer and loose and self._last_texts is not None and is_silent:
            raise ApiError("turn_failed", ANSWER_ELSEWHERE)

    def _set(self, shown: _Shown, text: str) -> None:
        if shown.ended:
            if text != shown.text:
                self._reply.revise(text, shown.key)
        elif text or shown.text:
            shown.ended = True
            self._reply.end(text, shown.key, shown.speaker)
        shown.text = text

    def _show_calls(self, namespace: Namespace) -> None:
        """As late as this, since a filter may still change or remove them."""
        now = self._states.get(namespace, {})
        for identity, proposed in self._proposals.pop(namespace, {}).items():
            message = now.get(identity, None if identity in self._known else proposed)
            if isinstance(message, AIMessage):
                for call in (*message.tool_calls, *message.invalid_tool_calls):
                    shown = as_call(call["id"], call["name"], call["args"])
                    # If its first message is not here, this is a copy and not a new call.
                    if self._callers.setdefault(shown.id, identity) in (identity, *now):
                        self._reply.call(shown)

    def _show_result(self, message: ToolMessage) -> None:
        self._reply.result(message.tool_call_id, text_of(message))

    def _in_tool(self, tasks: Namespace) -> bool:
        """What a model says inside a tool is the tool's business, not part of the reply."""
        return any(task in self._scope.tool_tasks for task in tasks)

    def _speaker(self, tasks: Namespace, agent: str | None) -> str | None:
        node = tasks[0].partition(":")[0] if tasks else self._author
        return (agent or node) if self._team else None


def _identity(message: Any) -> Identity:
    return getattr(message, "id", None) or id(message)


def _key(identity: Identity) -> str:
    return identity if isinstance(identity, str) else uuid4().hex


def _as_message(item: Any) -> BaseMessage:
    return item if isinstance(item, BaseMessage) else convert_to_messages([item])[0]


def _last_prompt(messages: Messages) -> Identity | None:
    return next(
        (key for key in reversed(messages) if isinstance(messages[key], HumanMessage)), None
    )
