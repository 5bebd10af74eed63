"""Keeps a served agent's history in its session, whole turns of it, and in an order that holds."""

import secrets
from typing import Any

from agent_framework import (
    AgentSession,
    ChatContext,
    ChatMiddleware,
    ChatResponse,
    ChatResponseUpdate,
    ContextProvider,
    Message,
    ResponseStream,
    SessionContext,
)

from ...core.events import Answers
from ..contract import Run, refuse_name_clash
from . import private
from .scope import SCOPE, Next
from .tools import names_of, stand_ins, tools_of

SOURCE = "agent_server"
TURN_ID = "turn-"
"""Begins the id of each prompt. The framework writes user messages of its own."""


def new_message(role: str, text: str) -> Message:
    prefix = TURN_ID if role == "user" else ""
    return Message(role, [text], message_id=prefix + secrets.token_hex(6))


def starts_turn(message: Message) -> bool:
    return (message.message_id or "").startswith(TURN_ID)


def trim(run: Run, session: AgentSession, histories: list[str]) -> None:
    """`histories` are keys of the session's state: the agent's own, then its helpers'."""
    own, *nested = map(session.state.get, histories)
    if own:
        own["messages"] = run.window(own["messages"], starts_turn)
    for each in filter(None, nested):
        each["messages"] = run.window(each["messages"], lambda message: message.role == "user")


class LocalHistory(ContextProvider, ChatMiddleware):
    """A provider, because only a provider's middleware runs after a harness has loaded history."""

    def __init__(self, history: str, store: bool | None) -> None:
        super().__init__(SOURCE)
        self._history, self._store = history, store

    async def before_run(
        self, *, agent: Any, session: AgentSession, context: SessionContext, **_: Any
    ) -> None:
        if not (scope := SCOPE.get()) or session not in scope.served:
            return
        run = scope.run
        context.extend_middleware(SOURCE, self)
        names = names_of([*tools_of(agent), *context.tools])
        refuse_name_clash(run.tools, names)  # providers add theirs too late for `check_tools`
        if isinstance(run.input, Answers) and all(each.is_connected for each in agent.mcp_tools):
            history = session.state[self._history].get("messages", [])
            context.extend_tools(SOURCE, stand_ins(history, names | names_of(run.tools)))

    async def process(self, context: ChatContext, call_next: Next) -> None:
        # The provider stores responses if the owner wants that, but is never asked to recall one.
        options = {
            name: value for name, value in (context.options or {}).items() if name != "store"
        }
        context.options = options if self._store is None else options | {"store": self._store}
        context.messages = self._in_order(list(context.messages))
        await call_next()
        if isinstance(context.result, ResponseStream):
            context.result.with_transform_hook(_forget).with_result_hook(_forget)

    def _in_order(self, messages: list[Message]) -> list[Message]:
        """Put providers' messages (a todo list) before the prompt, as they are on a new turn.

        On a resume they would come between the paused calls and their results.
        """
        start = next((i for i in reversed(range(len(messages))) if starts_turn(messages[i])), 0)
        return messages[:start] + sorted(messages[start:], key=self._is_conversation)

    def _is_conversation(self, message: Message) -> bool:
        return private.source_of(message) in (None, self._history)


def _forget(response: ChatResponseUpdate | ChatResponse[Any]) -> None:
    response.conversation_id = None
