"""Makes a turn of a request, and notes all that its response is built from."""

import json
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fastapi import Request

from ...conversations import responses
from ...conversations.addresses import Address
from ...conversations.refusals import LEFT_OUT, Refusals
from ...conversations.replays import Replays, check_ending, fingerprint, remember
from ...conversations.responses import NOTES, PREFIX, Link, NoResponseError
from ...conversations.retries import Retries, UnsafeRetryError
from ...conversations.service import IMPORTED
from ...conversations.words import Words
from ...core.context import Caller
from ...core.errors import ApiError
from ...core.events import Answers, Prompt
from ...sessions.formats import Record
from ...sessions.views import HeldSession, Session
from ...stores.contract import Key, is_valid_id
from ...turns.background import start_in_background
from ...turns.turn import Turn
from ...turns.values import Finished, TurnRequest
from ...turns.watching import Ended, Followed
from ...web.server import Server, server_of
from ..attachments import LOST, NOT_SHOWN
from ..client_tools import client_tool
from ..openai.models import agent_for
from ..openai.requests import as_sent
from . import foundry, ids, inputs, listing, replay
from .inputs import Input, is_reference
from .notes import Step
from .schemas import Conversation, CreateResponse, Replayed
from .settings import settings_of

BEGUN_AGAIN = (
    "The response that this input ends with cannot be gone on from, so its exchange begins again. "
    "What its tools had stored since the last user message is gone."
)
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
    def __init__(
        self, request: Request, caller: Caller, body: CreateResponse, warnings: list[str]
    ) -> None:
        self._request = request
        self._server = server_of(request)
        self._caller = caller
        self._body = body
        self._warnings = warnings
        self._agent = agent_for(
            self._server, body.model if "model" in body.model_fields_set else None
        )
        named = body.conversation
        self._conversation = named.id if isinstance(named, Conversation) else named
        self._is_replay = named is None and body.previous_response_id is None
        self._input = Input.of(body.items)
        self.refusals = Refusals(self._server.sessions, caller.user)
        self._sent = as_sent(request, inputs.meaning(body))
        if self._sent.is_retry and not body.store:
            raise UnsafeRetryError
        self._platform_id = foundry.response_id(request)
        self._previous: Address | None = None
        self._steps: Sequence[Sequence[Step]] = ()
        # Where callers are not told apart, the same words may have been someone else's.
        by_words = self._server.settings.auth != "none" and isinstance(body.input, list)
        by_words = by_words and settings_of(request).responses_match_text
        self._scope = json.dumps([NOTES, body.context, body.user, body.safety_identifier])
        self._rules = self._input.instructions(body.instructions)
        words = Words(self._server, caller.user, self._agent, self._scope, self._rules)
        self._replays = Replays(
            self._server, caller.user, self._agent, self._sent, words if by_words else None
        )

    def start(self, session_id: str) -> Turn:
        request_id = self._request.state.request_id
        return self._server.turns.start(self._caller, session_id, request_id, self._plan)

    async def start_in_background(self, session_id: str) -> Followed:
        turns, watcher, caller = self._server.turns, self._server.watcher, self._caller
        key = self._sent.idempotency if self._sent.may_repeat else None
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
        if self._sent.key and not (self._body.store and (given.history or not self._is_replay)):
            raise ApiError(
                "invalid_request",
                "An Idempotency-Key needs a stored response with a conversation, a "
                "previous_response_id or the items of the response before it.",
            )
        if self._is_replay:
            return await self._place(given)
        previous_id, user = self._body.previous_response_id, self._caller.user
        if self._conversation is not None:
            if previous_id is not None:
                message = "conversation: send either this or previous_response_id."
                raise ApiError("invalid_request", message)
            if not is_valid_id(self._conversation):
                message = "conversation: an id is 1 to 256 printable characters."
                raise ApiError("invalid_request", message)
            # It may be new, and then the history is imported.
            self._seed(Input.of(await listing.resolve(self._replays, self._input.items)))
            return self._conversation
        try:
            self._previous = await responses.address_of(
                self._server.sessions, user, previous_id or ""
            )
        except NoResponseError:
            raise NoParentError from None
        return self._previous.key.session_id

    async def _place(self, given: Input) -> str:
        new, answers = self._ask.input, given.answers()
        if has_prompt := isinstance(new, Prompt):
            answers = Answers({}, answers.results)
        origin, begins_again, is_lost = await self._replays.place(given, answers, has_prompt)
        if begins_again or not origin:
            _check_complete(given, answers)
            had_references = any(map(is_reference, given.items))
            given = Input.of(await listing.resolve(self._replays, given.items))
            given = given.with_last_exchange() if begins_again else given
            if begins_again or had_references:
                self._ask = replace(self._ask, input=given.prompt() or new)
                self._steps = given.notes()
        if is_lost and self._body.store:
            self._warnings.append(BEGUN_AGAIN if origin else IMPORTED)
        name, is_sure = (origin.address.key.session_id, origin.is_sure) if origin else (None, False)
        retries: Retries = self._request.app.state.responses_retries
        first = await retries.session_for(self._caller.user, self._sent, self._scope, name, is_sure)
        if origin and first == name:
            self._previous = origin.address
        else:
            self._seed(given)
        return first

    def _seed(self, given: Input) -> None:
        seed, files = given.seed()
        self._ask = replace(self._ask, seed=seed, labelled=files)
        self._steps = given.notes()

    async def _plan(self, session: Session) -> TurnRequest:
        self._server.turns.roster.of(session, self._agent)
        is_named, key = self._conversation is not None, self._sent.idempotency
        ask = replace(self._ask, idempotency=key, agent=self._agent, is_named=is_named)
        try:
            link = await responses.link(session, self._sent, self._previous, is_named)
        except NoResponseError:
            raise NoParentError from None
        if not link:
            return ask
        parent, facts = link.parent, self._facts(link)
        if isinstance(ask.input, Answers):
            ask = replace(ask, input=_matched(ask.input, parent, facts))
        elif parent.client_calls and parent.waits:
            waiting = ", ".join(call.id for call in parent.client_calls)
            raise ApiError("approval_pending", f"Send a function_call_output first, for {waiting}.")
        elif parent.turn and not self._is_replay:
            await check_ending(session, parent, self._input)
        if self._platform_id and ask.save:
            await responses.save_alias(self._server.sessions, self._platform_id, link.address)
        if not parent.turn and any(NOT_SHOWN in message.content for message in ask.seed):
            self._warnings.append(LOST)
        more = {"warnings": self._warnings, "failed": link.failed}
        return replace(
            ask,
            parent=parent.turn,
            moves_tip=link.moves_tip,
            context=ask.context | foundry.context(self._request),
            notes={NOTES: facts | {name: value for name, value in more.items() if value}},
            memo={NOTES: self._memo()},
        )

    def _facts(self, link: Link) -> dict[str, Any]:
        """All that its items depend on is stored, so that no later setting changes them."""
        echo = self._body.model_dump(include=ECHOED) | {
            "created_at": int(time.time()),
            "conversation": None if self._conversation is None else {"id": self._conversation},
        }
        facts = {"id": self._platform_id or link.address.id, "echo": echo, "given": [], "ids": 2}
        facts["chain"] = link.is_chain
        facts["mcp"] = settings_of(self._request).responses_own_calls == "mcp_call"
        # Programs that read function_call items may not know to keep an item's id secret.
        if facts["mcp"] or self._server.settings.auth != "none":
            facts["stem"] = link.address.id.removeprefix(PREFIX)
            facts["sent"] = fingerprint(inputs.said_in(self._input.items))
        return facts

    def _memo(self) -> dict[str, Any]:
        memo, items = {"steps": self._steps}, self._input.items
        keeps_ids = any(each.stem for each in inputs.said_in(items) if each.role != "step")
        if self._replays.words and self._is_replay and not keeps_ids:
            return memo | {"scope": self._scope, "rules": self._rules, "moves": inputs.moves(items)}
        return memo


async def note_response(server: Server, session: HeldSession, finished: Finished) -> None:
    """Before any turn is committed."""
    record, request = finished.record, finished.prepared.request
    if not (memo := request.memo.get(NOTES)):
        return
    replay.note_gaps(record, finished.prepared.turn.feed.events)
    if request.save:
        ids.name_approvals(record)
        if "moves" in memo:
            words = Words(server, session.key.user, request.agent, memo["scope"], memo["rules"])
            await remember(words, session, record, [*memo["moves"]])


def _new_input(given: Input, is_replay: bool) -> Prompt | Answers:
    """In a replay, a user message may also follow answers, which its client keeps if they fail."""
    answers, prompt = given.answers(), given.prompt()
    if prompt and (is_replay or not (answers.decisions or answers.results)):
        return prompt
    if not prompt and (answers.decisions or answers.results):
        return answers
    raise ApiError(
        "invalid_request",
        "input: end it with either a user message that is not blank, or the answers to the "
        "last response's calls.",
    )


def _check_complete(given: Input, answers: Answers) -> None:
    """Whether the input can stand by itself."""
    calls = {item.call_id for item in given.history if isinstance(item, Replayed) and item.name}
    if answers.decisions or answers.results.keys() - calls:
        raise ApiError(
            "invalid_request",
            "previous_response_id: an answer needs the stored response that made the call. A "
            "function's output can also follow its function_call in the input.",
        )


def _turn_request(
    body: CreateResponse, given: Input, rules: str | None, is_replay: bool
) -> TurnRequest:
    new = _new_input(given, is_replay)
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
    own = dict(zip(ids.call_ids(parent), parent.client_calls, strict=True))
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
