"""Decides which session a request belongs to, and which of its turns it follows."""

import json
import time
from dataclasses import replace
from typing import Any

from fastapi import Request

from ...core.context import Caller
from ...core.errors import ApiError
from ...core.events import Answers, Prompt
from ...sessions.formats import Record
from ...sessions.views import HeldSession, Session
from ...stores.contract import Key, is_valid_id
from ...turns.background import start_in_background
from ...turns.turn import Turn
from ...turns.values import Feature, Finished, TurnRequest
from ...turns.watching import Ended, Followed
from ...web.server import server_of
from ..attachments import LOST, NOT_SHOWN
from ..client_tools import client_tool
from ..openai.refusals import Refusals
from ..openai.retries import new_session
from ..refused import LEFT_OUT
from . import background, foundry, placing, replay, stored
from .inputs import Input
from .origins import Origins, ends_with, fingerprint
from .retries import Attempt
from .schemas import Conversation, CreateResponse
from .settings import settings_of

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


class Planner(Feature):
    def __init__(
        self, request: Request, caller: Caller, body: CreateResponse, warnings: list[str]
    ) -> None:
        self._request = request
        self._server = server_of(request)
        self._caller = caller
        self._body = body
        self._warnings = warnings
        named = body.conversation
        self._conversation = named.id if isinstance(named, Conversation) else named
        self._is_replay = named is None and body.previous_response_id is None
        self._input = Input.of(body.items)
        self.refusals = Refusals(self._server.sessions, caller.user)
        self._attempt = Attempt(request, body)
        self._platform_id = foundry.response_id(request)
        self._previous: stored.Address | None = None
        # Where callers are not told apart, the same words may have been someone else's.
        by_words = self._server.settings.auth != "none" and isinstance(body.input, list)
        by_words = by_words and settings_of(request).responses_match_text
        self._scope = json.dumps([stored.NOTES, body.context, body.user, body.safety_identifier])
        self._rules = self._input.instructions(body.instructions)
        scope = self._scope if by_words else None
        self._origins = Origins(self._server.sessions, caller.user, scope, self._rules)

    def start(self, session_id: str) -> Turn:
        request_id = self._request.state.request_id
        return self._server.turns.start(self._caller, session_id, request_id, self._plan)

    async def start_in_background(self, session_id: str) -> Followed:
        turns, watcher, caller = self._server.turns, self._server.watcher, self._caller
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

    async def session_id(self) -> str:
        kept = await self.refusals.sift(self._input.new_messages())
        self._warnings += [] if all(kept) else [LEFT_OUT]
        given = self._input.keeping(kept)
        self._ask = _turn_request(self._body, given, self._rules, self._is_replay)
        if self._is_replay:
            return await self._place(given)
        self._attempt.check_key(continues=True)
        previous_id, user = self._body.previous_response_id, self._caller.user
        if self._conversation is not None:
            if previous_id is not None:
                message = "conversation: send either this or previous_response_id."
                raise ApiError("invalid_request", message)
            if not is_valid_id(self._conversation):
                message = "conversation: an id is 1 to 256 printable characters."
                raise ApiError("invalid_request", message)
            # It may be new, and then the history is imported.
            whole = Input.of(await self._origins.resolve(self._input.items))
            seed, files = whole.seed()
            self._ask = replace(self._ask, seed=seed, labelled=files)
            return self._conversation
        try:
            self._previous = await stored.address(self._server.sessions, user, previous_id or "")
        except stored.NoResponseError:
            raise NoParentError from None
        return self._previous.key.session_id

    async def _place(self, given: Input) -> str:
        attempt = self._attempt
        key = attempt.idempotency[0] if attempt.may_repeat else None
        placed = await placing.place(self._origins, given, self._ask.input, key)
        attempt.check_key(continues=bool(placed.origin))
        seed, files = ([], []) if placed.origin else placed.input.seed()
        self._ask = replace(self._ask, input=placed.given, seed=seed, labelled=files)
        if placed.warning and self._body.store:
            self._warnings.append(placed.warning)
        if not placed.origin:
            return new_session(self._request, self._caller, self._scope, attempt.idempotency[1])
        self._previous = placed.origin.address
        return self._previous.key.session_id

    async def _plan(self, session: Session) -> TurnRequest:
        head, ask = session.head, replace(self._ask, idempotency=self._attempt.idempotency)
        if self._attempt.was_answered(head):
            if stored.is_deleted(head, head.idempotency[self._attempt.idempotency[0]][1]):
                raise ApiError("not_found", "This request has run, and its response was deleted.")
            return ask
        parent = await self._parent(session)
        self._check(parent)
        facts = self._facts(stored.new_stem(session.key.session_id, head.turn + 1))
        facts["chain"] = await self._is_chain(session, parent)
        if self._platform_id and ask.save:
            target = stored.Address(session.key, head.turn + 1, self._platform_id)
            await stored.save_alias(self._server.sessions, target)
        if isinstance(ask.input, Answers):
            ask = replace(ask, input=_matched(ask.input, parent, facts))
        if not parent.turn and any(NOT_SHOWN in message.content for message in ask.seed):
            self._warnings.append(LOST)
        if self._warnings:
            facts["warnings"] = self._warnings
        if failed := background.failures(session):
            facts["failed"] = failed
        answers_tip = parent.paused and parent.turn == head.tip
        return replace(
            ask,
            parent=parent.turn,
            # A branch off a conversation is not part of it.
            moves_tip=facts["chain"] or answers_tip or self._conversation is not None,
            context=ask.context | foundry.context(self._request),
            notes={stored.NOTES: facts},
            features=[self],
        )

    def _facts(self, stem: str) -> dict[str, Any]:
        """All that its items depend on is stored, so that no later setting changes them."""
        echo = self._body.model_dump(include=ECHOED) | {
            "created_at": int(time.time()),
            "conversation": None if self._conversation is None else {"id": self._conversation},
        }
        facts = {"id": self._platform_id or f"resp_{stem}", "echo": echo, "given": [], "ids": 2}
        facts["mcp"] = settings_of(self._request).responses_own_calls == "mcp_call"
        # Programs that read function_call items may not know to keep an item's id secret.
        if facts["mcp"] or self._server.settings.auth != "none":
            facts |= {"stem": stem, "sent": fingerprint(self._input.items)}
        return facts

    async def before_commit(self, session: HeldSession, finished: Finished) -> None:
        turn = finished.prepared.turn
        replay.note_gaps(turn.record, turn.feed.events)
        if not self._body.store:
            return
        stored.name_approvals(turn.record)
        if self._is_replay:
            await self._origins.remember(self._input, turn, session)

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
        if parent.client_calls and parent.waits and isinstance(ask.input, Prompt):
            waiting = ", ".join(call.id for call in parent.client_calls)
            raise ApiError("approval_pending", f"Send a function_call_output first, for {waiting}.")
        # A replay of the stored history is left out. Anything else would be lost unnoticed.
        is_named = parent.turn and not self._is_replay and isinstance(ask.input, Prompt)
        if is_named and not ends_with(self._input, parent):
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


def _turn_request(
    body: CreateResponse, given: Input, rules: str | None, is_replay: bool
) -> TurnRequest:
    new = placing.new_input(given, is_replay)
    # The approval would be used up, and its outcome lost.
    if isinstance(new, Answers) and new.decisions and not body.store:
        raise ApiError("invalid_request", "store: an answer to an approval must be stored.")
    if body.background and not body.store:
        raise ApiError("invalid_request", "store: a background response must be stored.")
    return TurnRequest(
        new,
        context=body.context,
        instructions=rules,
        client_tools=[client_tool(t.name, t.description, t.parameters) for t in body.tools],
        save=body.store,
        branch=True,
    )


def _matched(answers: Answers, parent: Record, facts: dict[str, Any]) -> Answers:
    """The answers with the model's own call ids. What they answer is noted in `facts`."""
    own = dict(zip(stored.call_ids(parent), parent.client_calls, strict=True))
    results = {
        own[name].id if name in own else name: said for name, said in answers.results.items()
    }
    if len(results) < len(answers.results):
        raise ApiError("invalid_request", "input: one call is answered twice.")
    decided = {
        name: said.approved for name, said in answers.decisions.items() if name in parent.approvals
    }
    facts["given"], facts["given_as"] = [*results], [*answers.results]
    facts["decisions"] = [[name, parent.approvals[name].id, yes] for name, yes in decided.items()]
    facts["denied"] = [
        name for name, yes in decided.items() if not (yes or parent.is_question(name))
    ]
    return Answers(answers.decisions, results)
