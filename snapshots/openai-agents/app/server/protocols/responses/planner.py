"""Decides which session a request belongs to, and which of its turns it follows."""

import time
from dataclasses import replace

from fastapi import Request

from app.server.context import Caller
from app.server.errors import ApiError
from app.server.events import Answers, Prompt
from app.server.protocols.attachments import LOST
from app.server.protocols.responses import background, foundry, stored
from app.server.protocols.responses.inputs import loses_files, turn_request
from app.server.protocols.responses.retries import Attempt
from app.server.protocols.responses.schemas import Conversation, CreateResponse
from app.server.sessions.formats import Record
from app.server.sessions.views import Session
from app.server.stores.contract import Key, is_valid_id
from app.server.turns.background import start_in_background
from app.server.turns.request import TurnRequest
from app.server.turns.turn import Turn
from app.server.turns.watching import Ended, Followed
from app.server.web.server import server_of

ECHOED = {
    "model",
    "previous_response_id",
    "instructions",
    "tools",
    "store",
    "metadata",
    "background",
}


class NoParentError(ApiError):
    def __init__(self) -> None:
        message = "previous_response_id: you have no stored response with this id."
        super().__init__("previous_response_not_found", message, 400)


class Planner:
    def __init__(self, request: Request, body: CreateResponse) -> None:
        self._request = request
        self._server = server_of(request)
        self._body = body
        self._ask = turn_request(body)
        self._attempt = Attempt(request, body)
        self._platform_id = foundry.response_id(request)
        self._previous: stored.Address | None = None
        named = body.conversation
        self._conversation = named.id if isinstance(named, Conversation) else named

    def start(self, caller: Caller, session_id: str) -> Turn:
        request_id = self._request.state.request_id
        return self._server.turns.start(caller, session_id, request_id, self._plan)

    async def start_in_background(self, caller: Caller, session_id: str) -> Followed:
        turns, watcher = self._server.turns, self._server.watcher
        key = self._attempt.idempotency if self._attempt.may_repeat else None
        started = await start_in_background(
            turns, watcher, caller, session_id, self._request.state.request_id, self._plan, key
        )
        if isinstance(started, Record):
            return Ended(started)
        turn = await watcher.join(Key(caller.user, session_id), started.turn, started.id)
        if turn.record.attempt != started.id:
            raise ApiError("turn_failed", "The turn failed, and another has begun since.")
        return turn

    async def session_id(self, caller: Caller) -> str:
        previous_id = self._body.previous_response_id
        if self._conversation is not None:
            if previous_id is not None:
                message = "conversation: send either this or previous_response_id."
                raise ApiError("invalid_request", message)
            if not is_valid_id(session_id := self._conversation):
                message = "conversation: an id is 1 to 256 printable characters."
                raise ApiError("invalid_request", message)
        elif previous_id is not None:
            try:
                self._previous = await stored.address(
                    self._server.sessions, caller.user, previous_id
                )
            except stored.NoResponseError:
                raise NoParentError from None
            session_id = self._previous.key.session_id
        elif isinstance(self._ask.input, Answers):
            raise ApiError(
                "invalid_request",
                "previous_response_id: an answer needs the stored response that made the call.",
            )
        else:
            session_id = self._attempt.new_session(caller)
        return session_id

    async def _plan(self, session: Session) -> TurnRequest:
        head, ask = session.head, replace(self._ask, idempotency=self._attempt.idempotency)
        if self._attempt.was_answered(head):
            return ask
        parent = await self._parent(session)
        self._check(parent)
        chain = await self._is_chain(session, parent)
        turn = head.turn + 1
        response_id = self._platform_id or stored.new_id(session.key.session_id, turn)
        if self._platform_id and ask.save:
            target = stored.Address(session.key, turn, response_id)
            await stored.save_alias(self._server.sessions, target)
        echo = self._body.model_dump(include=ECHOED) | {
            "created_at": int(time.time()),
            "conversation": None if self._conversation is None else {"id": self._conversation},
        }
        given = [*ask.input.results] if isinstance(ask.input, Answers) else []
        facts = {"id": response_id, "chain": chain, "echo": echo, "given": given, "ids": 2}
        if self._server.settings.stream_text != "live":
            facts["held"] = True
        if not parent.turn and loses_files(ask):
            facts["warnings"] = [LOST]
        if failed := await background.failures(self._server.watcher, session):
            facts["failed"] = failed
        answers_tip = parent.paused and parent.turn == head.tip
        return replace(
            ask,
            parent=parent.turn,
            # A branch off a conversation is not part of it.
            moves_tip=chain or answers_tip or self._conversation is not None,
            context=ask.context | foundry.context(self._request),
            notes={stored.NOTES: facts},
        )

    async def _parent(self, session: Session) -> Record:
        if self._previous:
            try:
                return await self._previous.record(session)
            except stored.NoResponseError:
                raise NoParentError from None
        tip = session.head.tip if self._conversation is not None else 0
        return (await session.records([tip]))[0] if tip else Record()

    def _check(self, parent: Record) -> None:
        ask = self._ask
        if parent.client_calls and isinstance(ask.input, Prompt):
            waiting = ", ".join(call.id for call in parent.client_calls)
            raise ApiError("approval_pending", f"Send a function_call_output first, for {waiting}.")
        # A replay of the stored history is left out. Anything else would be lost unnoticed.
        if parent.turn and ask.seed and isinstance(ask.input, Prompt):
            last = ask.seed[-1]
            if last.role != "assistant" or not parent.text.strip().endswith(last.content.strip()):
                raise ApiError(
                    "invalid_request",
                    "input: the server has this conversation's history, and these earlier "
                    "messages are not its end. Send only the new ones.",
                )

    async def _is_chain(self, session: Session, parent: Record) -> bool:
        """Whether the session is only a chain of responses, and so follows its newest."""
        tip = session.head.tip
        if not (self._previous and tip):
            return self._conversation is None
        newest = parent if parent.turn == tip else (await session.records([tip]))[0]
        return bool(stored.facts(newest).get("chain"))
