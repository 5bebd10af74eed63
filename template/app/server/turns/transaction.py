"""One turn as a transaction: check, run the agent on a private copy, commit."""

import copy
import secrets
from collections.abc import Sequence
from typing import Any

from app.server.adapters.contract import ExternalTool, Outcome, Run
from app.server.context import TurnContext
from app.server.errors import ApiError, SessionFullError, UnreadableStateError
from app.server.events import TextMessage, ToolCall
from app.server.sessions import transcript
from app.server.sessions.formats import (
    Checkpoint,
    Record,
    Snapshot,
    decode_snapshot,
    encode,
    record_name,
    snapshot_name,
)
from app.server.sessions.views import HeldSession, now
from app.server.settings import Settings
from app.server.turns import approvals
from app.server.turns.runner import AgentRunner
from app.server.turns.turn import Turn, TurnInput

TITLE_LENGTH = 80
RECOVERED = (
    "This session's saved state could not be read, so it goes on from the text of its "
    "transcript. What its tools had stored is gone."
)


class Transaction:
    def __init__(
        self,
        settings: Settings,
        agent: AgentRunner,
        session: HeldSession,
        turn: Turn,
        request: TurnInput,
    ) -> None:
        self._settings = settings
        self._agent = agent
        self._session = session
        self._head = session.head
        self._turn = turn
        self._request = request
        self._parent = self._head.tip if request.parent is None else request.parent
        self._began_at = self._parent  # the last completed turn: what a dropped pause falls to
        self._snapshot = Snapshot(agent.adapter.framework)
        self._seed: list[TextMessage] = []

    async def run(self, checkpoints: int) -> None:
        turn, request = self._turn, self._request
        if await self._replay():
            return
        self._check()
        paused = await self._load(request.seed)
        answers = approvals.match_answers(paused, request)
        if paused and request.prompt is not None:  # the client's tools never answered
            opening = [] if self._began_at else await self._session.conversation(paused.turn)
            self._parent = self._began_at
            paused = await self._load(opening[0].seed if opening else ())
        tools = self._tools(paused)
        record = turn.record
        record.turn, record.parent = self._head.turn + 1, self._parent
        record.prompt, record.notes = request.prompt, request.notes
        if paused:
            record.resumed = [call for call, result in paused.calls() if result is None]
            if paused.approvals:
                with turn.uninterrupted():
                    await approvals.spend(self._session, paused, self._began_at)
        turn.begin(denied=[call for call, answer in answers.items() if answer is False])
        try:
            outcome = await self._run_agent(answers, tools)
        except UnreadableStateError as error:
            await self._recover(error)
            outcome = await self._run_agent(answers, tools)
        self._close_record(outcome)
        if request.save:
            await self._commit(outcome, checkpoints)

    async def _replay(self) -> bool:
        key, digest = self._request.idempotency or ("", "")
        if key not in self._head.idempotency:
            return False
        first_digest, number = self._head.idempotency[key]
        if digest != first_digest:
            raise ApiError(
                "idempotency_conflict",
                "This Idempotency-Key was used with a different request. Use a new key.",
            )
        self._turn.replay(*await self._session.records([number]))
        return True

    def _check(self) -> None:
        head, request = self._head, self._request
        approvals.refuse_used(head, request)
        if request.expect_turn not in (None, head.turn + 1):
            state = f"is at turn {head.turn}" if head.turn else "is new, or was lost or erased"
            raise ApiError(
                "turn_mismatch",
                f"You expected turn {request.expect_turn}, but the session {state}. Read it "
                f"again, or send expect_turn={head.turn + 1} to go on from there.",
            )
        if self._parent not in head.checkpoints:
            raise ApiError(
                "rewind_unavailable",
                "The session cannot go back to that point: it keeps its last "
                f"{self._settings.checkpoint_turns} turns (AGENT_CHECKPOINT_TURNS).",
            )
        kept = head.size - sum(checkpoint.size for checkpoint in head.checkpoints.values())
        if request.prompt and kept + 2 * len(request.prompt) > self._session.max_bytes:
            raise SessionFullError  # the prompt goes into both the transcript and the snapshot

    async def _load(self, seed: Sequence[TextMessage]) -> Record | None:
        """Load the parent's snapshot, and return its record if it is paused."""
        framework = self._snapshot.framework
        if not self._parent:
            self._snapshot = Snapshot(framework)
            self._seed = self._turn.record.seed = transcript.as_seed(seed)
            return None
        checkpoint = self._head.checkpoints[self._parent]
        if checkpoint.paused:
            self._began_at = checkpoint.previous or 0
        try:
            self._snapshot = decode_snapshot(await self._session.snapshot(self._parent), framework)
        except UnreadableStateError as error:
            await self._recover(error)
            return None
        return (await self._session.records([self._parent]))[0] if checkpoint.paused else None

    async def _recover(self, error: UnreadableStateError) -> None:
        if self._settings.on_unreadable_state != "recover":
            raise error
        if self._request.prompt is None:
            message = "The paused turn cannot be resumed. Send a new prompt to go on without it."
            raise ApiError(error.code, message)
        records = await self._session.conversation(self._parent)
        self._seed = transcript.as_seed(transcript.plain_text(records))
        self._snapshot = Snapshot(self._snapshot.framework)
        self._head.set_aside = sorted({*self._head.set_aside, self._parent})
        self._turn.record.warnings.append(RECOVERED)

    def _tools(self, paused: Record | None) -> list[ExternalTool]:
        offered = list(self._request.client_tools)
        # A client may send a result without describing the tool again.
        waiting = {call.tool for call in paused.client_calls} if paused else set()
        for name in sorted(waiting - {tool.name for tool in offered}):
            offered.append(ExternalTool(name, name, {"type": "object", "properties": {}}))
        tools = [*self._agent.tools, *offered]
        if offered:
            self._agent.adapter.check_tools(tools)
        return tools

    async def _run_agent(self, answers: dict[str, Any], tools: Sequence[ExternalTool]) -> Outcome:
        turn, request, snapshot = self._turn, self._request, self._snapshot
        context = TurnContext(
            user=turn.key.user,
            session_id=turn.key.session_id,
            context=copy.deepcopy(request.context),
            state=snapshot.state,
            shared=snapshot.shared,
            token=turn.caller.token,
        )
        run = Run(
            state=snapshot.native,
            seed=self._seed,
            prompt=request.prompt,
            answers=answers,
            instructions=request.instructions,
            tools=tools,
            history_turns=self._settings.history_turns,
            emit=turn.emit,
            count_model_call=turn.count_model_call,
            add_usage=turn.add_usage,
        )
        return await self._agent.run(run, context)

    def _close_record(self, outcome: Outcome) -> None:
        turn, record = self._turn, self._turn.record
        for call in (*outcome.approvals, *outcome.client_calls):
            turn.emit(call)
        turn.seal()
        if turn.error:
            raise turn.error
        seen: dict[str, ToolCall] = {call.id: call for call, _ in record.calls()}
        record.approvals = {f"apr_{secrets.token_hex(12)}": seen[c.id] for c in outcome.approvals}
        record.client_calls = [seen[call.id] for call in outcome.client_calls]
        record.at, turn.shared = now(), self._snapshot.shared

    async def _commit(self, outcome: Outcome, checkpoints: int) -> None:
        head, request, record = self._head, self._request, self._turn.record
        self._snapshot.native = outcome.state
        try:
            snapshot = encode(self._snapshot)
        except (TypeError, ValueError) as error:
            message = f"The turn was not saved, since session state must be JSON: {error}."
            raise ApiError("turn_failed", message) from error
        head.turn = record.turn
        if request.moves_tip:
            head.tip = record.turn
        if not head.title:
            first = record.seed[0].content if record.seed else record.prompt or ""
            head.title = " ".join(first[: TITLE_LENGTH * 4].split())[:TITLE_LENGTH]
        if request.idempotency:
            head.remember(*request.idempotency)
        head.checkpoints[record.turn] = Checkpoint(
            previous=self._began_at, size=len(snapshot), paused=record.paused
        )
        self._prune(max(checkpoints, record.paused))
        parts = {record_name(record.turn): encode(record), snapshot_name(record.turn): snapshot}
        await self._session.save(parts, release=True)

    def _prune(self, depth: int) -> None:
        """Keep the new snapshot and `depth` before it; other branches only if asked to."""
        head = self._head
        line = head.ancestry(head.turn)
        keep = {*line[: depth + 1], *head.ancestry(head.tip)[: depth + 1]}
        if self._request.branch:
            answered = {self._parent} if self._parent != self._began_at else set()
            keep |= head.checkpoints.keys() - line - answered
        keep |= {head.checkpoints[n].previous or 0 for n in keep if head.checkpoints[n].paused}
        for turn in head.checkpoints.keys() - keep:
            self._session.drop_checkpoint(turn)
