"""Reads what a run asks of its session: a prompt, answers to a pause, or nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ag_ui.core import AssistantMessage, RunAgentInput, ToolMessage, UserMessage
from pydantic import BaseModel

from ...conversations import threads
from ...conversations.asides import NoTools
from ...conversations.refusals import ABOUT_FILES, LEFT_OUT, Refusals
from ...conversations.retries import Sent
from ...conversations.service import IMPORTED
from ...conversations.threads import Position
from ...core.errors import ApiError
from ...core.events import Answers, Decision, Prompt
from ...core.files import File
from ...sessions.formats import Record, digest
from ...sessions.views import Session
from ...sessions.waiting import roles_in
from ...turns.reading import Reader
from ...turns.values import TurnRequest
from ...web.server import Server
from ..attachments import LOST, NOT_SHOWN
from ..client_tools import client_tool
from . import interrupts
from .page import Briefing, PageState
from .parts import file_parts, files_of, flattened, outline, seed_of, text_of

NO_CONTEXT = "This agent takes no added instructions, so only its own code can read `context`."


class NothingToRunError(ApiError):
    """The run only cancels interrupts that are gone. It must succeed, or its client is stuck."""

    def __init__(self) -> None:
        super().__init__("nothing_to_run", "The run had nothing to do.", 200)


class Planner:
    """A run that brings both answers and a new message takes two turns, so `plan` runs twice."""

    def __init__(
        self,
        server: Server,
        agent: str | None,
        body: RunAgentInput,
        refusals: Refusals,
        briefings: Mapping[str, Briefing],
        state: PageState,
    ) -> None:
        self.body, self.refusals, self.state = body, refusals, state
        self.saves = not _is_suggestion(body)
        self.warnings: dict[str, str] = {}
        """By code, for the latest turn."""
        self.imported = self.rewound = self.prompt_waits = False
        self.client_results: set[str] = set()
        """Calls whose results came from the client, which must not get them back."""
        self._roster, self._features, self._agent = server.turns.roster, server.features, agent
        self._briefings, self._briefing = briefings, briefings[server.agent.name]
        self._position = Position(0, ())
        self._files: list[File] = []
        self._file_errors: list[str] = []
        self._suspects: set[str] = set()

    async def plan(self, session: Session) -> TurnRequest:
        self._briefing = self._briefings[self._roster.of(session, self._agent).name]
        body, self.warnings, self._files = self.body, {}, []
        labelled: list[File] = []
        self._position = position = await threads.place(
            session, outline(body.messages), self.refusals, self._suspects, self.saves
        )
        answers = await self._answers(session, position, labelled) if self.saves else None
        ask = answers or await self._prompt(session, position, labelled)
        if self.state.own or answers:  # a repeated answer runs nothing, and gets the saved state
            await self.state.read(session)
        return replace(
            ask,
            context={
                "state": body.state,
                "context": [item.model_dump() for item in body.context or ()],
                "forwardedProps": body.forwarded_props,
            },
            instructions=self._instructions(resumes=answers is not None),
            client_tools=[
                client_tool(t.name, t.description, t.parameters) for t in body.tools or ()
            ],
            labelled=labelled,
            branch=True,
            save=self.saves,
            agent=self._agent,
            features=[] if self.saves else [NoTools(tool.name for tool in body.tools or ())],
        )

    def can_do_with_less(self, error: ApiError) -> bool:
        """Whether the turn may succeed without some of its input, which `plan` then leaves out."""
        if error.tool_calls:
            return False
        if self._files and error.code in ABOUT_FILES:
            self._file_errors.append(error.message)
            return True
        # What a lost session knew to be refused has gone with it.
        if error.code == "guardrail_tripped" and self._position.unanswered and not self._suspects:
            self._suspects = self._position.unanswered
            return True
        return self._briefing.was_refused(error)

    async def _answers(
        self, session: Session, position: Position, labelled: list[File]
    ) -> TurnRequest | None:
        """None if what is next is a prompt."""
        body, receipt, again = self.body, self._receipt(), position.last_prompt
        has_news = position.is_tip and bool(position.asked)
        # A message with no text is saved with none, or with a note if its files were skipped.
        forms = (position.prompt,) if position.prompt.strip() else ("", NOT_SHOWN)
        goes_on = position.is_tip or again in forms
        answered = self.prompt_waits or threads.has_answered(session, receipt)
        self.prompt_waits = False
        if answered and receipt and goes_on and not has_news:  # the reply was lost: send it again
            self.client_results = set(self._results())
            return TurnRequest(Answers(), idempotency=receipt.idempotency)
        if answered:
            return None
        paused, was_stopped = await threads.pause(session) if goes_on else (Record(), False)
        (approvals, unknown), sent = self._approvals(paused), self._results()
        if has_news and was_stopped:
            # The client forgot its interrupts when the run that answered them was stopped.
            own = [name for name in paused.approvals if name not in roles_in(paused)]
            approvals = dict.fromkeys(own, Decision(False)) | approvals
        results = {call.id: sent[call.id] for call in paused.client_calls if call.id in sent}
        abandoned = has_news and len(results) < len(paused.client_calls)
        if approvals or (results and not abandoned):
            self.prompt_waits, self.client_results = has_news, set(results)
            texts = {
                call_id: await self._result(message, labelled)
                for call_id, message in results.items()
            }
            return TurnRequest(
                Answers(approvals, texts), idempotency=receipt.idempotency if receipt else None
            )
        asks = bool(body.messages) and body.messages[-1].role == "user"
        if goes_on and unknown and not (asks and has_news):  # refused, with the reason why
            return TurnRequest(Answers(dict.fromkeys(unknown, Decision(False))))
        if goes_on and body.resume and not asks:
            raise NothingToRunError
        return None

    async def _prompt(
        self, session: Session, position: Position, labelled: list[File]
    ) -> TurnRequest:
        messages = self.body.messages
        asked = [m for each in position.asked if isinstance(m := messages[each.index], UserMessage)]
        if not (asked and (text_of(asked[-1]).strip() or file_parts(asked[-1]))):
            raise ApiError(
                "invalid_request",
                "messages: send a user message that is not blank, or an answer that the thread "
                "is waiting for.",
            )
        imported = [messages[each.index] for each in position.imported]
        seed, lost = await seed_of(imported, labelled, Reader(self._features))
        self.imported, self.rewound = bool(seed), position.switched or not position.is_tip
        if self.imported and self.saves:
            self.warnings["thread_imported"] = IMPORTED
        if lost:
            self.warnings["files_lost"] = f"{LOST} They are {_listed(lost)}."
        if position.left_out:
            self.warnings["message_left_out"] = LEFT_OUT
        given, notes = await self._input(session, asked), threads.remember(session, position)
        return TurnRequest(given, parent=position.parent, seed=seed, notes=notes)

    async def _input(self, session: Session, asked: list[UserMessage]) -> Prompt:
        files, problems = await files_of(asked, session, Reader(self._features))
        if errors := self._file_errors:  # first without the images and PDFs, then without any
            kept = [file for file in files if not file.is_media and len(errors) == 1]
            names = _listed([file.name for file in files if file not in kept])
            problems += [f"{errors[-1]} The run goes on without {names}."]
            files = kept
        if problems:
            self.warnings["file_skipped"] = " ".join(problems)
        self._files, text = files, self._position.prompt
        return Prompt.of(text if files or text.strip() else NOT_SHOWN, files)

    def _instructions(self, resumes: bool) -> str | None:
        if not (self.body.context and self._briefing.enabled):
            return None
        if not (text := self._briefing.instructions(self.body.context, resumes)):
            self.warnings["context_not_shown"] = NO_CONTEXT
        return text

    def _approvals(self, paused: Record) -> tuple[dict[str, Decision], list[str]]:
        """Also returns the resolved interrupts that are not open."""
        entries = self.body.resume or []
        if len({entry.interrupt_id for entry in entries}) < len(entries):
            raise ApiError("invalid_request", "resume: one interrupt is answered twice.")
        decisions, unknown = {}, []
        for entry in entries:
            if entry.interrupt_id in paused.approvals:
                decisions[entry.interrupt_id], ignored = interrupts.decision(entry, paused)
                if ignored:
                    self.warnings["payload_ignored"] = f"resume: {ignored} had no effect."
            elif entry.status == "resolved":
                unknown.append(entry.interrupt_id)
        if unknown:
            self.warnings["resume_skipped"] = f"resume: nothing waits for {_listed(unknown)}."
        return decisions, unknown

    async def _result(self, message: ToolMessage, labelled: list[File]) -> str:
        text, lost = await flattened(message, labelled, Reader(self._features))
        if lost:
            earlier = self.warnings.get("file_skipped", "A frontend tool's file could not be read.")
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

    def _receipt(self) -> Sent | None:
        """An idempotency key for the answers that the run ends with."""
        body = self.body
        results = [message for message in body.messages[-1:] if message.role == "tool"]
        answers: Sequence[BaseModel] = body.resume or results
        text = "".join(answer.model_dump_json() for answer in answers)
        return Sent(digest(text), key=digest(text)) if answers else None


def _is_suggestion(body: RunAgentInput) -> bool:
    """CopilotKit asks what the user could say next in a copy of the chat, under a new thread id."""
    match body.forwarded_props:
        case {"toolChoice": {"function": {"name": "copilotkitSuggest"}}}:
            return True
    return False


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))
