"""One turn as a transaction: check, run the agent on a private copy, commit."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace

from pydantic_core import to_jsonable_python

from app.server.adapters.contract import ExternalTool, Outcome, Run
from app.server.adapters.reply import encodable
from app.server.adapters.tool_calls import ToolCalls, result_text
from app.server.context import TurnContext
from app.server.errors import ApiError, UnreadableStateError
from app.server.events import Answers, Prompt, TextMessage, ToolCall
from app.server.providers.request import DROPPED
from app.server.sessions import transcript
from app.server.sessions.formats import Checkpoint, Record, encode, record_name, snapshot_name
from app.server.sessions.snapshots import ExpiredStateError, Snapshot, Snapshots
from app.server.sessions.views import HeldSession, now
from app.server.settings import Settings, model_name
from app.server.turns import approvals, checkpoints, checks, resumes, shapes, windows
from app.server.turns.attachments import Attachments
from app.server.turns.journal import Journal
from app.server.turns.request import TurnRequest
from app.server.turns.runner import AgentRunner
from app.server.turns.turn import Turn

RECOVERED = (
    "This session's saved state could not be read, so it goes on from the text of its "
    "transcript. What its tools had stored is gone."
)


Participant = Callable[[bool], AbstractAsyncContextManager[object]]
"""An extra's part in one turn's commit: entered around it, and told whether there is one."""
Join = Callable[[Turn, HeldSession], Awaitable[Participant]]
"""Called before the agent runs."""


class Transaction:
    def __init__(
        self,
        settings: Settings,
        agent: AgentRunner,
        session: HeldSession,
        turn: Turn,
        request: TurnRequest,
        journal: Journal,
    ) -> None:
        self._settings = settings
        self._agent = agent
        self._session = session
        self._head = session.head
        self._turn = turn
        self._request = request
        self._journal = journal
        self._parent = self._head.tip if request.parent is None else request.parent
        self._began_at = self._parent  # the last completed turn: what a dropped pause falls to
        self._snapshot = Snapshot(agent.adapter.framework)
        self._snapshots = Snapshots(session)
        self._seed: list[TextMessage] = []
        self._settled: list[tuple[ToolCall, str]] = []
        self._pause: Record | None = None
        self._resume: resumes.Resume | None = None
        self._files = Attachments(session, turn.model_calls, turn.record)

    async def run(self, depth: int, joins: Sequence[Join]) -> None:
        if answered := checks.answered_by(self._head, self._request, self._turn.background):
            return self._turn.replay(*await self._session.records([answered]))
        checks.check(self._session, self._request, self._parent, self._settings)
        participants = [await join(self._turn, self._session) for join in joins]
        given, tools = await self._begin()
        try:
            outcome = await self._run_or_recover(given, tools)
            self._close_record(outcome, tools)
            if self._resume:
                await self._resume.close()
            if self._request.save and self._request.before_commit:
                await self._request.before_commit(self._turn, self._session)
            async with _around_commit(participants, self._request.save):
                if self._request.save:
                    await self._commit(outcome, depth)
        except BaseException as error:
            if self._resume and self._session.certain and not self._session.released:
                self._turn.seal()  # a late stop must not interrupt these writes
                await self._fail_resume(self._resume, self._turn.error or error, participants)
            raise

    async def _run_or_recover(
        self, given: Prompt | Answers, tools: Sequence[ExternalTool]
    ) -> Outcome:
        try:
            return await self._run_agent(given, tools)
        except UnreadableStateError as error:
            if self._pause:  # no answer could ever resume it, so it must not hold up prompts
                with self._turn.uninterrupted():
                    self._resume = None
                    await resumes.abandon(self._session, self._pause)
                    await self._session.save({}, release=False)
            await self._recover(error)
        return await self._run_agent(given, tools)

    async def _fail_resume(
        self, resume: resumes.Resume, error: BaseException, participants: Sequence[Participant]
    ) -> None:
        with suppress(ApiError):  # what was saved when it began is true, if less exact
            if not await resume.fail(error):
                return
            if isinstance(error, ApiError):
                error.message += resumes.KEPT
            is_refused = isinstance(error, ApiError) and error.code == "guardrail_tripped"
            if participants and not is_refused:
                async with _around_commit(participants, True):
                    await self._session.save({}, release=False)

    async def _begin(self) -> tuple[Prompt | Answers, list[ExternalTool]]:
        paused = await self._load(self._request.seed)
        turn, request, record = self._turn, self._request, self._turn.record
        given = approvals.match(paused or Record(), request)
        if paused and isinstance(given, Prompt):
            paused = await self._pass_over(paused)
        tools = self._tools(paused)
        record.turn, record.parent, record.notes = self._head.turn + 1, self._parent, request.notes
        if isinstance(given, Prompt):
            record.prompt = given.typed
            self._files.accept(given.files)
            self._files.accept_labelled(request.labelled if record.seed else (), of_seed=True)
        elif paused:
            record.resumed = approvals.resumed(paused, given, self._agent.parameters)
        answers, snapshot = given if isinstance(given, Answers) else Answers(), self._snapshot
        with turn.uninterrupted():
            if request.save:
                await self._journal.open(request.idempotency, transcript.title(record))
            if paused and approvals.is_conversation(answers):
                approvals.mark_used(self._head, paused)
            elif paused:
                self._resume = resumes.Resume(self._session, turn, paused, answers, snapshot)
                await self._resume.begin()
                turn.model_calls.on_call = self._resume.before_model_call
        self._pause = paused if paused and paused.approvals else None
        # Should a framework go back to a settled call, it gets that result and does not run.
        snapshot.spent |= {f"{call.tool} {call.id}": result for call, result in self._settled}
        calls = ToolCalls(answers, record.resumed, snapshot.spent)
        turn.begin(calls, snapshot.withheld if paused else [])
        self._hold(self._agent.adapter.filters)
        return given, tools

    async def _pass_over(self, paused: Record) -> Record | None:
        """A prompt has come in place of the results of the client's tools."""
        if await resumes.follows_approval(self._session, paused):
            await resumes.abandon(self._session, paused)
            with self._turn.uninterrupted():
                await self._session.save({}, release=False)
            self._began_at = self._parent
            return await self._load(())
        opening = [] if self._began_at else await self._session.conversation(paused.turn)
        self._parent = self._began_at
        return await self._load(opening[0].seed if opening else ())

    async def _load(self, seed: Sequence[TextMessage]) -> Record | None:
        """Load the parent's snapshot, and return its record if it is paused."""
        if not self._parent:
            self._start_empty()
            self._seed = self._turn.record.seed = transcript.as_seed(seed)
            return None
        checkpoint = self._head.checkpoints[self._parent]
        if not checkpoint.size:  # its snapshot had gone when the turns after it were erased
            await self._start_from_text()
            return None
        if checkpoint.paused:
            self._began_at = checkpoint.previous or 0
        try:
            self._snapshot = await self._snapshots.load(self._parent, self._snapshot.framework)
        except ExpiredStateError:
            await self._start_from_text()
            return None
        except UnreadableStateError as error:
            self._request = replace(self._request, input=self._request.words or self._request.input)
            await self._recover(error)
            return None
        if not (checkpoint.paused or self._parent in self._head.endings):
            return None
        [record] = await self._session.records([self._parent])
        if record.expired:
            await self._start_from_text()
            return None
        if ending := record.ending:
            self._settled = [(call, ending.results[call.id]) for call in ending.calls]
        return None if ending else record

    async def _recover(self, error: UnreadableStateError) -> None:
        if self._settings.on_unreadable_state != "recover":
            raise error
        if isinstance(self._request.input, Answers):
            error.message = (
                "The paused turn cannot be resumed. Send a new prompt to go on without it."
            )
            raise error
        await self._start_from_text()
        self._head.set_aside = sorted({*self._head.set_aside, self._parent})

    async def _start_from_text(self) -> None:
        records = await self._session.conversation(self._parent)
        self._seed = transcript.as_seed(transcript.plain_text(records))
        self._start_empty()
        self._turn.record.warnings += [RECOVERED, *self._session.warnings]

    def _start_empty(self) -> None:
        self._snapshot, self._settled = Snapshot(self._snapshot.framework), []
        self._snapshots.forget()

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

    async def _run_agent(self, given: Prompt | Answers, tools: Sequence[ExternalTool]) -> Outcome:
        turn, request, snapshot = self._turn, self._request, self._snapshot
        window = await windows.load(
            self._session, self._parent, snapshot, self._seed, self._files.sizes
        )
        if isinstance(given, Prompt):
            budget = windows.storage_budget(self._session, self._snapshots.size, window)
            if window.begin(given.text, self._settings, model_name(), budget):
                turn.model_calls.warnings.add(DROPPED)
        turn.model_calls.window = window
        files = await self._files.load(given.files if isinstance(given, Prompt) else None)
        if isinstance(given, Answers):
            self._files.accept_labelled(request.labelled, of_seed=False)
        for prepare in self._agent.preparers:
            await prepare(turn, self._session)
        context = TurnContext(
            user=turn.key.user,
            session_id=turn.key.session_id,
            context=dict(request.context),
            state=snapshot.state,
            shared=snapshot.shared,
            token=turn.caller.token,
            files=files,
            progress=turn.progress,
            _attach=self._files.attach,
            _memory=turn.memory,
        )
        run = Run(
            state=snapshot.native,
            seed=self._seed,
            input=given,
            instructions=request.instructions,
            tools=tools,
            history_turns=window.length(self._settings),
            reply=turn.reply,
            model_calls=turn.model_calls,
            tool_calls=turn.tool_calls,
            progress=turn.progress,
            hold=self._hold,
            settled=self._settled,
            keep_state=self._resume.keep_state if self._resume else lambda update: None,
        )
        return await self._agent.run(run, context)

    def _hold(self, filters: Sequence[str]) -> None:
        self._agent.holding.apply(self._turn.reply, filters)

    def _close_record(self, outcome: Outcome, tools: Sequence[ExternalTool]) -> None:
        turn, record = self._turn, self._turn.record
        withholds = outcome.waiting and outcome.unfiltered and turn.reply.unjudged
        self._snapshot.withheld = turn.reply.withhold() if withholds else []
        answer = turn.reply.close()
        output = encodable(to_jsonable_python(outcome.output, fallback=str))
        if not (outcome.waiting or output is None or turn.reply.has_text):
            turn.reply.end(result_text(output))  # most clients show nothing but text
        for call in outcome.waiting:
            turn.reply.call(call)
        turn.seal()
        if turn.error:
            raise turn.error
        approvals.pause(record, outcome, {tool.name for tool in tools if not tool.call})
        windows.close(turn.model_calls, record)
        output = answer if output is None else output
        if output != record.text and not record.paused:
            record.output = output
        record.shape = shapes.shape_of(turn.feed.events)
        record.at, turn.shared = now(), self._snapshot.shared

    async def _commit(self, outcome: Outcome, depth: int) -> None:
        head, request, record = self._head, self._request, self._turn.record
        self._snapshot.native = outcome.state
        self._snapshot.window = self._turn.model_calls.window.model_dump(
            mode="json", exclude_defaults=True
        )
        self._snapshot.spent = self._turn.tool_calls.spent if record.paused else {}
        try:
            body = self._snapshot.dump()
        except (TypeError, ValueError) as error:
            message = f"The turn was not saved, since session state must be JSON: {error}."
            raise ApiError("turn_failed", message) from error
        if self._resume:
            self._resume.complete()
        head.title = head.title_or(transcript.title(record))
        head.turn = record.turn
        if request.moves_tip:
            head.tip = record.turn
        if request.idempotency:
            head.remember(*request.idempotency)
        checkpoint = Checkpoint(previous=self._began_at, paused=record.paused)
        snapshot = self._snapshots.add(record.turn, checkpoint, body, keeps_older=depth > 0)
        parts = {record_name(record.turn): encode(record), snapshot_name(record.turn): snapshot}
        self._files.commit()
        checkpoints.prune(self._session, max(depth, record.paused), self._request.branch, record)
        await checkpoints.save(self._session, parts)
        self._snapshots.remember()


@asynccontextmanager
async def _around_commit(participants: Sequence[Participant], saves: bool) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        for participant in participants:
            await stack.enter_async_context(participant(saves))
        yield
