"""Decides what a run asks of its session: a prompt, answers to a pause, or nothing."""

from collections.abc import Sequence
from dataclasses import replace

from ag_ui.core import AssistantMessage, RunAgentInput, ToolMessage
from pydantic import BaseModel

from app.server.errors import ApiError
from app.server.events import Answers, Decision, Prompt
from app.server.files import File
from app.server.protocols.ag_ui import interrupts, refused
from app.server.protocols.ag_ui.parts import file_parts, files_of, flattened, text_of
from app.server.protocols.ag_ui.thread import Position, fingerprint, locate, remember
from app.server.protocols.attachments import LOST, NOT_SHOWN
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
ABOUT_FILES = {"unsupported_media_type", "too_large", "session_full"}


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
        self._files: list[File] = []
        self._refusals: list[str] = []
        self.imported = self.rewound = self.prompt_waits = False
        self.client_results: set[str] = set()
        """Calls whose results came from the client, which must not get them back."""

    async def plan(self, session: Session) -> TurnRequest:
        body, head = self.body, session.head
        position = await locate(session, body.messages)
        if position.imported or len(position.asked) > 1:
            position = position.without(await refused.read(self._sessions, session.key))
        self._position, self.warnings, self._files = position, {}, []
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
                texts = {call_id: self._result(message) for call_id, message in results.items()}
                return replace(ask, input=Answers(approvals, texts), idempotency=receipt)
            if body.resume and not (body.messages and body.messages[-1].role == "user"):
                raise NothingToRunError
        return self._prompt(ask, head, position)

    def skip_files(self, error: ApiError) -> bool:
        """Whether the turn may succeed without some of its files, which `plan` then leaves out."""
        if not self._files or error.code not in ABOUT_FILES or error.tool_calls:
            return False
        self._refusals.append(error.message)
        return True

    async def note_failure(self, thread: Key, error: ApiError) -> None:
        if error.code in refused.LASTING and not self.prompt_waits:
            await refused.add(self._sessions, thread, map(fingerprint, self._position.asked))

    def _prompt(self, ask: TurnRequest, head: Head, position: Position) -> TurnRequest:
        newest = position.asked[-1] if position.asked else None
        if not newest or not (text_of(newest).strip() or file_parts(newest)):
            raise ApiError(
                "invalid_request",
                "messages: send a user message that is not blank, or an answer that the thread "
                "is waiting for.",
            )
        seed, lost = position.seed()
        self.imported, self.rewound = bool(seed), position.parent != head.tip
        if self.imported:
            self.warnings["thread_imported"] = IMPORTED
        if lost:
            self.warnings["files_lost"] = f"{LOST} They are {_listed(lost)}."
        if position.left_out:
            self.warnings["message_left_out"] = LEFT_OUT
        return replace(
            ask,
            input=self._input(position),
            parent=position.parent,
            seed=seed,
            notes=remember(head, position),
        )

    def _input(self, position: Position) -> Prompt:
        files, problems = files_of(position.asked)
        if self._refusals:  # first without the images and PDFs, then without any
            kept = [file for file in files if not file.is_media and len(self._refusals) == 1]
            names = _listed([file.name for file in files if file not in kept])
            problems += [f"{self._refusals[-1]} The run goes on without {names}."]
            files = kept
        if problems:
            self.warnings["file_skipped"] = " ".join(problems)
        self._files = files
        return Prompt.of(position.prompt if files or position.prompt.strip() else NOT_SHOWN, files)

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

    def _result(self, message: ToolMessage) -> str:
        text, lost = flattened(message)
        if lost:
            earlier = self.warnings.get("file_skipped", "A frontend tool's result holds only text.")
            self.warnings["file_skipped"] = f"{earlier} Skipped {_listed(lost)}."
        return text + (f"\nError: {message.error}" if message.error else "")

    def _results(self) -> dict[str, ToolMessage]:
        results: dict[str, ToolMessage] = {}
        for message in self.body.messages:
            if isinstance(message, ToolMessage):
                results[message.tool_call_id] = message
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


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))
