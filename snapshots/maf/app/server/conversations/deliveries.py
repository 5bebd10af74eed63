"""Turns a message into a turn. Each runs in the background, since a task outlives its request."""

import uuid
from dataclasses import dataclass, replace
from typing import Any

from ..core.context import LOCAL_USER, Caller
from ..core.errors import ApiError
from ..core.events import Answers, Decision, Prompt
from ..sessions.formats import Record, digest
from ..sessions.views import HeldSession, Session
from ..sessions.waiting import Waiting
from ..stores.contract import Key
from ..turns import approvals, spoken
from ..turns.background import start_in_background
from ..turns.values import Finished, TurnRequest
from .addresses import Address
from .retries import Sent
from .service import Service
from .tasks import NOTES, PREFIX, SAVED, Context, NoTaskError, address_of, facts

IGNORED = "The message's other parts did not reach the agent, since it held `approvals`."


class NotWaitingError(ApiError):
    """The message names a task that waits for none."""


@dataclass(frozen=True)
class Letter:
    """A message of A2A's."""

    id: str
    digest: str
    task_id: str
    session_id: str
    said: Prompt
    decisions: Answers | None
    data: list[Any]
    """Those of its `parts` that are JSON."""
    parts: int
    context: dict[str, Any]
    agent: str | None

    def answers(self, paused: Record) -> Answers | None:
        """What it says to a pause. None if it is about something else."""
        if self.decisions:
            return self.decisions
        if self.parts == len(self.data) == 1 and all(map(paused.is_question, paused.approvals)):
            return Answers(dict.fromkeys(paused.approvals, Decision(True, answer=self.data[0])))
        return spoken.answers(paused, self.said)


def is_anonymous(service: Service, caller: Caller) -> bool:
    """All such callers are one user, so a session's id is its only secret."""
    return service.settings.auth == "none" and caller.user == LOCAL_USER


class Delivery:
    def __init__(self, service: Service, caller: Caller, request_id: str, letter: Letter) -> None:
        self._service, self._caller, self._request_id = service, caller, request_id
        self._letter, self._sent = letter, Sent(letter.digest, digest(f"{NOTES} {letter.digest}"))
        self._task = address_of(caller.user, letter.task_id) if letter.task_id else None
        self._key = Key(caller.user, self._session_id())
        self._request = TurnRequest(
            letter.decisions or letter.said,
            context=letter.context,
            idempotency=self._sent.idempotency,
            agent=letter.agent,
        )

    async def start(self) -> tuple[Address, int]:
        """The task and the number of the message's turn, once that has begun. A repeat starts none."""
        service = self._service
        context = await Context.read(service.watcher, self._key)
        if context and (taken := await context.taken(self._sent)):
            return taken
        # The context that this first message once began has forgotten it.
        if context and context.session.head.turn and not (self._task or self._letter.session_id):
            self._key, context = self._key._replace(session_id=str(uuid.uuid4())), None
        refusal: ApiError = NoTaskError()  # if the session is deleted at once
        try:
            await self._interpret(context)
            await start_in_background(
                service.turns,
                service.watcher,
                self._caller,
                self._key.session_id,
                self._request_id,
                self._plan,
                self._request.idempotency,
            )
        except ApiError as error:  # but a copy of the message may have been taken meanwhile
            refusal = error
        context = await Context.read(service.watcher, self._key)
        if context and (taken := await context.taken(self._sent)):
            return taken
        raise refusal

    def _session_id(self) -> str:
        named = self._letter.session_id
        if self._task:
            if named not in ("", self._task.key.session_id):
                raise ApiError(
                    "invalid_request", "message.contextId: the task is in another context."
                )
            return self._task.key.session_id
        if named:
            return named
        if is_anonymous(self._service, self._caller):
            return str(uuid.uuid4())
        return str(uuid.UUID(self._letter.digest, version=4))  # so that a repeat finds it

    async def _interpret(self, context: Context | None) -> None:
        """As the message arrives, since it cannot answer a pause that comes after it."""
        if context:
            self._service.turns.roster.of(context.session, self._letter.agent)
        if self._task:
            answers = await self._answers_to(self._task, context)
            self._request = replace(self._request, input=answers)
        elif context and context.session.head.paused and not context.running:
            session, request = context.session, self._request
            [paused] = await session.records([session.head.tip])
            if paused.approvals and (given := self._letter.answers(paused)):
                self._request = replace(request, input=given)
                if task_id := await context.paused_task():
                    self._task = address_of(self._caller.user, task_id)
            else:
                turns, caller = self._service.turns, self._caller
                self._request = await spoken.heard(
                    turns, session, caller, self._request_id, request
                )

    async def _answers_to(self, address: Address, context: Context | None) -> Answers:
        if not (exchange := context and await context.task(address)):
            raise NoTaskError
        if not exchange.waits:
            state = "is still working" if exchange.running else "has ended"
            message = f"The task {state}. Send the message with its contextId and no taskId."
            raise NotWaitingError("invalid_request", message)
        paused, said = exchange.records[-1], self._letter.said
        if given := self._letter.answers(paused):
            return given
        if context and (roles := (await Waiting.read(context.session, paused)).roles):
            raise ApiError("approval_pending", approvals.still_waiting(paused, roles, roles))
        if said.files:
            raise ApiError(
                "invalid_request",
                "The task waits for an answer, which cannot hold a file. Answer first, or send the "
                "file with no taskId.",
            )
        return Answers(dict.fromkeys(paused.approvals, Decision(False, reason=said.text)))

    async def _plan(self, session: Session) -> TurnRequest:
        task = self._task or Address.new(self._key, session.head.turn + 1, PREFIX)
        noted = {"task": task.id, "message": self._letter.id}
        memo = {"is_new": not self._task, "said": self._letter.said.typed}
        memo["has_more"] = bool(self._letter.decisions) and self._letter.parts > 1
        return replace(self._request, notes={NOTES: noted}, memo={NOTES: memo})


def note_delivery(session: HeldSession, finished: Finished) -> None:
    """Before any turn is committed."""
    if not (memo := finished.prepared.request.memo.get(NOTES)):
        return
    record, notes = finished.record, session.head.notes
    if memo["is_new"]:
        notes[SAVED] = notes.get(SAVED, 0) + 1
    if record.prompt is None:  # not sooner, since a failure's notes go into the head
        facts(record)["said"] = memo["said"]
    if memo["has_more"]:
        record.warnings.append(IGNORED)
