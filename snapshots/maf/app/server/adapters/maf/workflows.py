"""One turn of a workflow that is served as an agent, on a copy of its own.

A prompt starts it anew on the conversation so far. Beside the session, it saves `members` (their
sessions' state, less history) and, while it waits for answers, `paused`. One that takes no
conversation goes on from `ended` instead, the checkpoint at which its last run stopped.
"""

import logging
from collections.abc import AsyncIterator
from typing import Any

from agent_framework import (
    AgentSession,
    Message,
    WorkflowAgent,
    WorkflowEvent,
)

from ...core.errors import ApiError
from ...core.events import Prompt, ToolCall
from ..contract import QUESTION, Outcome
from ..tool_calls import acknowledgement, denial, result_text
from . import checkpoints, pauses, private, questions
from .copies import own_copy
from .executors import ends_by_condition, executors, is_a
from .history import SOURCE, new_message
from .holds import is_owners_step
from .inputs import InputWorkflow
from .limits import lift_steps
from .members import Members
from .outputs import Outputs
from .preparation import Preparation
from .scope import Scope
from .state import dump_session, reading_state

logger = logging.getLogger(__name__)
Event = WorkflowEvent[Any]
NOT_KEPT = "The workflow's state could not be saved, so the next turn starts it afresh."
NOT_LOADED = "The workflow has changed since this session's last turn, so it started afresh."


class WorkflowTurn:
    def __init__(self, scope: Scope, unused: WorkflowAgent, prepared: Preparation) -> None:
        self._scope, self._unused, self._histories = scope, unused.workflow, prepared.histories
        self._agent = own_copy(unused)
        self._workflow = self._agent.workflow
        self._members = _WindowedMembers(scope, self._workflow, prepared.member_histories)
        self._outputs = Outputs(scope.run.reply, self._members, self._workflow)
        self._start = self._workflow.run
        self._storage = checkpoints.Latest()
        self._responses: dict[str, Any] = {}
        self._earlier = 0
        """How many of the messages that it began with came before the prompt."""
        self._judges = {step.id for step in executors(self._workflow) if is_owners_step(step)}
        self._yet_to_judge = set(self._judges if scope.run.reply.has_text else ())
        """The owner's steps that have not run since a member spoke, and so may refuse its words."""

    async def run(self, session: AgentSession) -> Outcome:
        run = self._scope.run
        if isinstance(run.input, Prompt):
            messages = [new_message("user", run.input.text)]
        else:
            messages = self._resume(run.state)
            run.keep_state(lambda saved: saved | {"members": self._members.states()})
        # The agent brings the owner's providers and the history, but cannot resume with one.
        vars(self._workflow)["run"] = self._events
        await self._agent.run(messages, session=session, stream=True).get_final_response()
        session.state.pop(SOURCE, None)
        state = dump_session(session, self._histories[0]) | {"members": self._members.states()}
        checkpoint = self._storage.checkpoint
        if not (checkpoint and checkpoint.pending_request_info_events):
            if isinstance(self._agent, InputWorkflow):
                state["ended"] = self._ended()
            return Outcome(state, output=self._outputs.final())
        if ended := (run.state or {}).get("ended"):  # should the resume fail
            state["ended"] = ended
        state["paused"] = checkpoints.dump(checkpoint, self._workflow, self._unused)
        state["paused"]["earlier"] = self._earlier
        return self._paused(state, checkpoint.pending_request_info_events)

    def _ended(self) -> dict[str, Any] | None:
        try:
            if checkpoint := self._storage.checkpoint:
                return checkpoints.dump(checkpoint, self._workflow, self._unused)
        except ApiError:
            logger.warning(NOT_KEPT, exc_info=True)
        self._scope.run.model_calls.warnings.add(NOT_KEPT)
        return None

    async def _go_on(self, ended: dict[str, Any]) -> None:
        storage = checkpoints.Latest()
        try:
            with reading_state():
                storage.checkpoint = checkpoints.load(ended, self._workflow)
        except ApiError:
            logger.warning(NOT_LOADED, exc_info=True)
            self._scope.run.model_calls.warnings.add(NOT_LOADED)
            return
        name = storage.checkpoint.checkpoint_id
        await self._start(checkpoint_id=name, checkpoint_storage=storage)

    def _resume(self, state: Any) -> list[Message]:
        """Take the answers. Returns those that belong in the conversation."""
        run, said = self._scope.run, []
        with reading_state():
            self._earlier = state["paused"]["earlier"]
            self._storage.checkpoint = checkpoints.load(state["paused"], self._workflow)
        pending = self._storage.checkpoint.pending_request_info_events
        for name, request in list(pending.items()):
            if pauses.is_about_a_call(request.data):
                self._responses[name] = pauses.response_to(self._scope, request.data)
                self._scope.show_answers([Message("tool", [self._responses[name]])])
                continue
            decision = run.answers.decisions[name]
            try:
                self._responses[name] = questions.response(request, decision)
            except questions.MisfitError as misfit:
                if decision.approved:  # asked again: a failed turn would lose the pause
                    run.reply.result(name, f"Error: the answer does not fit: {misfit}.")
                else:
                    run.reply.result(name, denial(decision))
                    del pending[name]
                continue
            run.reply.result(name, acknowledgement(decision))
            if decision.answer is not None:
                said.append(Message("user", [result_text(decision.answer)]))
        return said

    async def _events(self, *, message: list[Message], **_: Any) -> AsyncIterator[Event]:
        storage, run = self._storage, self._scope.run
        given: dict[str, Any]
        if isinstance(self._agent, InputWorkflow) and isinstance(run.input, Prompt):
            if ended := (run.state or {}).get("ended"):
                await self._go_on(ended)
            given = {"message": self._agent.start(run.input)}
        elif not storage.checkpoint:
            self._earlier = len(message) - 1
            is_magentic = is_a(self._workflow.get_start_executor(), "MagenticOrchestrator")
            given = {"message": _one_task(message) if is_magentic else message}
        elif self._responses:
            lift_steps(self._workflow, run, storage.checkpoint.iteration_count)
            given = {
                "responses": self._responses,
                "checkpoint_id": storage.checkpoint.checkpoint_id,
            }
        else:
            return
        for executor in filter(ends_by_condition, executors(self._workflow)):
            private.judge_from(executor, self._earlier)  # or a team would stop before it began
        step, asked = 0, False
        async with self._start(**given, stream=True, checkpoint_storage=storage) as stream:
            async for event in stream:
                asked |= event.type == "request_info"
                step = event.iteration or step
                if event.executor_id in self._members.speaking:
                    self._yet_to_judge |= self._judges
                elif event.type == "executor_completed":
                    self._yet_to_judge -= {event.executor_id}
                if kept := self._outputs.take(event):
                    yield kept
        # The framework only logs a checkpoint that it could not make.
        if not storage.checkpoint or storage.checkpoint.iteration_count != step:
            if asked:
                raise checkpoints.unsaveable()
            storage.checkpoint = None

    def _paused(self, state: Any, pending: dict[str, Event]) -> Outcome:
        about_calls = [e.data for e in pending.values() if pauses.is_about_a_call(e.data)]
        outcome = pauses.paused(self._scope, state, about_calls)
        asked = {
            name: questions.question(request)
            for name, request in pending.items()
            if not pauses.is_about_a_call(request.data)
        }
        calls = [ToolCall(name, QUESTION, {"value": value}) for name, value in asked.items()]
        waiting, unfiltered = [*outcome.waiting, *calls], bool(self._yet_to_judge)
        return Outcome(state, waiting, {**outcome.questions, **asked}, unfiltered=unfiltered)


class _WindowedMembers(Members):
    """Those that go on from a checkpoint bring their histories of earlier turns."""

    def _run(self, name: str, agent: Any, *given: Any, **options: Any) -> Any:
        session, run = options["session"], self._scope.run
        for key in () if name in self._sessions else self._histories[agent.id]:
            if (kept := session.state.get(key)) and "messages" in kept:
                kept["messages"] = run.window(kept["messages"], lambda m: m.role == "user")
        return super()._run(name, agent, *given, **options)


def _one_task(messages: list[Message]) -> list[Message]:
    """Magentic takes no conversation, so its task tells of what came before."""
    *earlier, prompt = messages
    if not earlier:
        return messages
    lines = "\n".join(f"{message.role}: {message.text}" for message in earlier)
    return [new_message("user", f"The conversation so far:\n{lines}\n\nThe task:\n{prompt.text}")]
