"""Turns a message into a turn. Each runs in the background, since a task outlives its request."""

import uuid
from dataclasses import replace

from a2a.types import SendMessageRequest
from a2a.utils.errors import (
    InvalidParamsError,
    PushNotificationNotSupportedError,
    TaskNotFoundError,
    UnsupportedOperationError,
)

from ...core.context import LOCAL_USER, Caller
from ...core.errors import ApiError
from ...core.events import Answers
from ...sessions.views import HeldSession, Session
from ...stores.contract import Key, is_valid_id
from ...turns import spoken
from ...turns.background import start_in_background
from ...turns.values import Feature, Finished, TurnRequest
from ...web.requests import checked_session_id, digest
from ...web.server import Server
from . import messages
from .tasks import NOTES, SAVED, Address, Context, facts

IGNORED = "The message's other parts did not reach the agent, since it held `approvals`."


def is_anonymous(server: Server, caller: Caller) -> bool:
    """All such callers are one user, so a session's id is its only secret."""
    return server.settings.auth == "none" and caller.user == LOCAL_USER


class Delivery(Feature):
    def __init__(
        self, server: Server, caller: Caller, request_id: str, sent: SendMessageRequest
    ) -> None:
        if sent.configuration.HasField("task_push_notification_config"):
            raise PushNotificationNotSupportedError
        if not is_valid_id(sent.message.message_id):
            raise InvalidParamsError("message.messageId: send 1 to 256 printable characters.")
        self._server, self._caller, self._request_id = server, caller, request_id
        self._message = message = sent.message
        self._said = messages.prompt(message)
        self._decisions = messages.decisions(message)
        self._fingerprint = messages.fingerprint(sent)
        self._message_key = digest(f"{NOTES} {self._fingerprint}")
        self._task = Address.of(caller.user, message.task_id) if message.task_id else None
        self._key = Key(caller.user, self._session_id())
        self._request = TurnRequest(
            self._decisions or self._said,
            context=messages.metadata(sent),
            idempotency=(self._message_key, self._fingerprint),
            features=[self],
        )

    async def start(self) -> tuple[Address, int]:
        """The task and the number of the message's turn, once that has begun. A repeat starts none."""
        server = self._server
        context = await Context.read(server.watcher, self._key)
        if context and (taken := await context.taken(self._message_key)):
            return taken
        # The context that this first message once began has forgotten it.
        if context and context.session.head.turn and not (self._task or self._message.context_id):
            self._key, context = self._key._replace(session_id=str(uuid.uuid4())), None
        refusal: Exception = TaskNotFoundError()  # if the session is deleted at once
        try:
            await self._interpret(context)
            await start_in_background(
                server.turns,
                server.watcher,
                self._caller,
                self._key.session_id,
                self._request_id,
                self._plan,
                self._request.idempotency,
            )
        except ApiError as error:  # but a copy of the message may have been taken meanwhile
            refusal = error
        context = await Context.read(server.watcher, self._key)
        if context and (taken := await context.taken(self._message_key)):
            return taken
        raise refusal

    def _session_id(self) -> str:
        named = self._message.context_id
        if self._task:
            if named not in ("", self._task.key.session_id):
                raise InvalidParamsError("message.contextId: the task is in another context.")
            return self._task.key.session_id
        if named:
            return checked_session_id(named)
        if is_anonymous(self._server, self._caller):
            return str(uuid.uuid4())
        return str(uuid.UUID(self._fingerprint, version=4))  # so that a repeat finds it

    async def _interpret(self, context: Context | None) -> None:
        """As the message arrives, since it cannot answer a pause that comes after it."""
        if self._task:
            answers = await self._answers_to(self._task, context)
            self._request = replace(self._request, input=answers)
        elif context and context.session.head.paused and not context.running:
            session, request = context.session, self._request
            [paused] = await session.records([session.head.tip])
            given = self._decisions or messages.answers(paused, self._message, self._said)
            if paused.approvals and given:
                self._request = replace(request, input=given)
                if task_id := await context.paused_task():
                    self._task = Address.of(self._caller.user, task_id)
            else:
                turns, caller = self._server.turns, self._caller
                self._request = await spoken.heard(
                    turns, session, caller, self._request_id, request
                )

    async def _answers_to(self, address: Address, context: Context | None) -> Answers:
        if not (exchange := context and await context.task(address)):
            raise TaskNotFoundError
        if not exchange.waits:
            raise UnsupportedOperationError(
                f"The task {'is still working' if exchange.running else 'has ended'}. Send the "
                "message with its contextId and no taskId."
            )
        paused = exchange.records[-1]
        given = self._decisions or messages.answers(paused, self._message, self._said)
        return given or messages.objection(paused, self._said)

    async def _plan(self, session: Session) -> TurnRequest:
        task = self._task or Address.new(self._key, session.head.turn + 1)
        noted = {"task": task.id, "message": self._message.message_id}
        return replace(self._request, notes={NOTES: noted})

    async def before_commit(self, session: HeldSession, finished: Finished) -> None:
        record, notes = finished.record, session.head.notes
        if not self._task:
            notes[SAVED] = notes.get(SAVED, 0) + 1
        if record.prompt is None:  # not sooner, since a failure's notes go into the head
            facts(record)["said"] = self._said.typed
        if self._decisions and len(self._message.parts) > 1:
            record.warnings.append(IGNORED)
