"""Decides what a run asks of its session: a prompt, answers to a pause, or nothing."""

from collections.abc import Sequence
from dataclasses import replace

from ag_ui.core import AssistantMessage, RunAgentInput, TextPart, ToolMessage
from pydantic import BaseModel

from app.server.errors import ApiError
from app.server.events import Answers, Decision, Prompt
from app.server.protocols.ag_ui import interrupts, refused
from app.server.protocols.ag_ui.thread import Position, fingerprint, locate, remember, text_of
from app.server.protocols.client_tools import client_tool
from app.server.sessions.formats import Head, Record
from app.server.sessions.leases import Sessions
from app.server.sessions.views import Session
from app.server.stores.contract import Key
from app.server.turns.request import TurnRequest
from app.server.web.requests import digest

IMPORTED = (
    "The server did not have this thread, so it goes on from the text of your messages. What "
    "its tools had stored is gone."
)
LEFT_OUT = "An earlier message that was refused is left out, so the agent does not see it."


class NothingToRunError(ApiError):
    """The run only cancels interrupts that are gone. It must succeed, or its client is stuck."""

    def __init__(self) -> None:
        super().__init__("nothing_to_run", "The run had nothing to do.", 200)


class Planner:
    """A run that brings both answers and a new message takes two turns, so `plan` runs twice."""

    def __init__(self, body: RunAgentInput, sessions: Sessions) -> None:
        self.body = body
        self.warnings: dict[str, str] = {}
        """By code, for the latest turn."""
        self._sessions = sessions
        self._position = Position(0, ())
        self.imported = self.rewound = self.prompt_waits = False
        self.client_results: set[str] = set()
        """Calls whose results came from the client, which must not get them back."""

    async def plan(self, session: Session) -> TurnRequest:
        body, head = self.body, session.head
        position = await locate(session, body.messages)
        if position.imported or len(position.asked) > 1:
            position = position.without(await refused.read(self._sessions, session.key))
        self._position, self.warnings = position, {}
        has_news = position.parent == head.tip and bool(position.asked)
        goes_on = position.parent == head.tip or position.repeats_last_prompt
        ask = TurnRequest(
            Answers(),
            context={
                "state": body.state,
                "context": [item.model_dump() for item in body.context or ()],
                "forwardedProps": body.forwarded_props,
            },
            client_tools=[
                client_tool(t.name, t.description, t.parameters) for t in body.tools or ()
            ],
        )
        receipt = self._receipt()
        answered = self.prompt_waits or (receipt is not None and receipt[0] in head.idempotency)
        self.prompt_waits = False
        if answered and receipt and goes_on and not has_news:  # the reply was lost: send it again
            self.client_results = set(self._results())
            return replace(ask, idempotency=receipt)
        if goes_on and not answered:
            is_paused = head.checkpoints[head.tip].paused
            paused = (await session.records([head.tip]))[0] if is_paused else Record()
            approvals, sent = self._approvals(paused), self._results()
            results = {call.id: sent[call.id] for call in paused.client_calls if call.id in sent}
            abandoned = has_news and len(results) < len(paused.client_calls)
            if approvals or (results and not abandoned):
                self.prompt_waits, self.client_results = has_news, set(results)
                return replace(ask, input=Answers(approvals, results), idempotency=receipt)
            if body.resume and not (body.messages and body.messages[-1].role == "user"):
                raise NothingToRunError
        return self._prompt(ask, head, position)

    async def note_failure(self, thread: Key, error: ApiError) -> None:
        if error.code in refused.LASTING and not self.prompt_waits:
            await refused.add(self._sessions, thread, map(fingerprint, self._position.asked))

    def _prompt(self, ask: TurnRequest, head: Head, position: Position) -> TurnRequest:
        content = position.asked[-1].content if position.asked else ""
        if isinstance(content, list) and not all(isinstance(part, TextPart) for part in content):
            raise ApiError("invalid_request", "messages: this agent takes only text.")
        if not position.asked or not text_of(position.asked[-1]).strip():
            raise ApiError(
                "invalid_request",
                "messages: send a user message that is not blank, or an answer that the thread "
                "is waiting for.",
            )
        self.imported, self.rewound = bool(position.seed), position.parent != head.tip
        if self.imported:
            self.warnings["thread_imported"] = IMPORTED
        if position.left_out:
            self.warnings["message_left_out"] = LEFT_OUT
        return replace(
            ask,
            input=Prompt.of(position.prompt),
            parent=position.parent,
            seed=position.seed,
            notes=remember(head, position),
        )

    def _approvals(self, paused: Record) -> dict[str, Decision]:
        entries = self.body.resume or []
        if len({entry.interrupt_id for entry in entries}) < len(entries):
            raise ApiError("invalid_request", "resume: one interrupt is answered twice.")
        decisions = {}
        for entry in entries:
            if entry.status == "resolved" or entry.interrupt_id in paused.approvals:
                decisions[entry.interrupt_id], ignored = interrupts.decision(entry, paused)
                if ignored:
                    self.warnings["payload_ignored"] = f"resume: {ignored} had no effect."
        return decisions

    def _results(self) -> dict[str, str]:
        results: dict[str, str] = {}
        for message in self.body.messages:
            if isinstance(message, ToolMessage):
                failure = f"\nError: {message.error}" if message.error else ""
                results[message.tool_call_id] = text_of(message) + failure
            elif isinstance(message, AssistantMessage):
                for call in message.tool_calls or ():  # some models reuse call ids
                    results.pop(call.id, None)
        return results

    def _receipt(self) -> tuple[str, str] | None:
        """An idempotency key for the answers that the run ends with."""
        body = self.body
        results = [message for message in body.messages[-1:] if message.role == "tool"]
        answers: Sequence[BaseModel] = body.resume or results
        text = "".join(answer.model_dump_json() for answer in answers)
        return (digest(text), digest(text)) if answers else None
