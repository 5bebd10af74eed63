"""Makes a turn of a request: finds its session, and what in it is new."""

import secrets
from dataclasses import replace
from itertools import compress

from fastapi import Request

from ...core.errors import ApiError
from ...core.events import Answers, Prompt
from ...core.files import File
from ...sessions.formats import Checkpoint
from ...sessions.views import HeldSession, Session
from ...stores.contract import Key
from ...turns import spoken
from ...turns.turn import Turn
from ...turns.values import Feature, Finished, TurnRequest
from ...web.requests import digest
from ...web.server import server_of
from .. import replays
from ..attachments import LOST, NOT_SHOWN
from ..client_tools import client_tool
from ..openai import retries
from ..openai.refusals import Refusals
from ..refused import LEFT_OUT
from ..replays import squeezed
from . import messages, output, placement
from .clients import Client
from .messages import Move
from .placement import IMPORT, Place, opened_with
from .schemas import CreateCompletion

IMPORTED = (
    "The server did not have this chat at this point, so it goes on from the text of your "
    "messages. What its tools had stored is gone."
)
NO_TOOLS = "tools: they were not offered to the model, since AGENT_CHAT_CLIENT_TOOLS is off."


class Planner(Feature):
    def __init__(self, request: Request, client: Client, body: CreateCompletion) -> None:
        self.warnings = [f"These had no effect: {', '.join(body.ignored)}."] if body.ignored else []
        self._request, self._client, self._body = request, client, body
        self._server = server_of(request)
        self.refusals = Refusals(self._server.sessions, client.caller.user)
        self._rules = messages.instructions(body)
        self._aside = self._skips_turns = False
        *self._history, self._new = messages.moves(body.messages)
        self._keys = [move.key for move in (*self._history, self._new)]
        self._given_key = request.headers.get("idempotency-key")
        self._digest = digest(body.model_dump_json(exclude={"stream", "stream_options"}))
        self._key = self._digest if self._given_key is None else digest(self._given_key)

    async def start(self) -> Turn:
        session, place = await self._locate()
        self._skips_turns = place.parent is None and bool(self._history)
        if self._is_repeat(session):
            return self._start(session, self._base(Answers()))
        new = Move(False, self._new.messages[-1:])
        if spoken.is_answer(new.prompt()) and await self._answers_pause(session, place):
            return self._start(session, await self._ask(session, place, new))
        kept = await self.refusals.sift([*map(messages.readable, self._new.messages)])
        self.warnings += [] if all(kept) else [LEFT_OUT]
        new = Move(False, [*compress(self._new.messages, kept)])
        return self._start(session, await self._ask(session, place, new))

    async def _answers_pause(self, session: Session, place: Place) -> bool:
        """Consent is only to the very question that the chat ends with."""
        is_paused, is_shown = place.is_paused(session.head), True
        if is_paused and self._history:
            [paused] = await session.records([place.turn(session.head)])
            asked, shown = (squeezed(text) for text in (spoken.question(paused), self._keys[-2]))
            is_shown = asked in shown
        if place.stale or not is_shown:
            message = "This chat does not end with a question that is open. Send a new message."
            raise ApiError("approval_used", message)
        return is_paused

    async def _locate(self) -> tuple[Session, Place]:
        client, sessions, history = self._client, self._server.sessions, self._keys[:-1]
        user = client.caller.user
        has_calls = bool(self._history and self._history[-1].messages[-1].tool_calls)
        resumes = bool(self._new.results) or not has_calls
        if client.session_id:
            session = await self._session(client.session_id)
            is_alone = client.is_application and not (history or self._body.stream)
            if is_alone and session.head.turn and not opened_with(session.head, self._keys[-1]):
                self._aside = True  # a request for a title or tags that nothing marks as a task
                return await self._session(secrets.token_hex(12)), IMPORT
            return session, placement.in_session(
                session.head, history, self._keys[-1], client.is_application, resumes
            )
        if found := await replays.find(sessions, user, history, client.scope, self._rules):
            return found[0], placement.after(found[0].head, found[1], len(history), resumes)
        if self._given_key is not None:
            return await self._session(digest(f"chat {self._key} {self._digest}")), IMPORT
        name = retries.new_session(self._request, client.caller, client.scope, self._digest)
        return await self._session(name), IMPORT

    async def _session(self, session_id: str) -> Session:
        sessions, key = self._server.sessions, Key(self._client.caller.user, session_id)
        return await sessions.find(key) or Session(sessions.store, sessions.cache, key, None)

    def _is_repeat(self, session: Session) -> bool:
        """Without a key, the same words are sent on purpose, unless an SDK says it retries."""
        head = session.head
        if self._given_key is None and self._key in head.idempotency:
            is_latest = head.idempotency[self._key][1] == head.turn
            if not (is_latest and retries.is_retry(self._request)):
                del head.idempotency[self._key]
        return self._key in head.idempotency

    async def _ask(self, session: Session, place: Place, new: Move) -> TurnRequest:
        if new.results and place.is_paused(session.head):
            return replace(self._base(Answers({}, new.results)), parent=place.parent)
        if place.parent != 0:
            ask = self._base(new.prompt(self._history[place.known :]))
            caller, request_id = self._client.caller, self._request.state.request_id
            ask = replace(ask, parent=place.parent)
            return await spoken.heard(self._server.turns, session, caller, request_id, ask)
        files: list[File] = []
        seed = [move.as_history(files) for move in self._history]
        ask = replace(self._base(new.prompt()), parent=0, seed=seed, labelled=files)
        self.warnings += [IMPORTED] if seed else []
        self.warnings += [LOST] if any(NOT_SHOWN in message.content for message in seed) else []
        return ask

    def _base(self, given: Prompt | Answers) -> TurnRequest:
        functions = [tool.function for tool in self._body.tools or () if tool.function]
        if functions and not self._request.app.state.chat_client_tools:
            functions = []
            self.warnings += [NO_TOOLS]
        return TurnRequest(
            given,
            context=self._body.context or {},
            instructions=self._rules,
            client_tools=[client_tool(f.name, f.description, f.parameters) for f in functions],
            idempotency=(self._key, self._digest),
            branch=True,
            save=not self._aside,
            features=[] if self._aside else [self],
        )

    def _start(self, session: Session, ask: TurnRequest) -> Turn:
        async def plan(held: Session) -> TurnRequest:
            self._is_repeat(held)  # the first attempt may have ended meanwhile
            if ask.parent == 0:  # which needs no snapshot, however long the session is
                held.head.checkpoints.setdefault(0, Checkpoint())
            return ask

        caller, request_id = self._client.caller, self._request.state.request_id
        return self._server.turns.start(caller, session.key.session_id, request_id, plan)

    async def before_commit(self, session: HeldSession, finished: Finished) -> None:
        turn = finished.prepared.turn
        calls = "".join(call.id for call in output.client_calls(turn.record))
        replies = [text + calls for text in output.contents(turn, bool(self._body.stream))]
        client = self._client
        if self._skips_turns:
            placement.carry_on(session.head, turn.record.parent)
        await replays.remember(
            self._server.sessions,
            turn,
            session,
            self._keys,
            replies,
            client.scope,
            self._rules,
            pointed=not client.session_id,
        )
