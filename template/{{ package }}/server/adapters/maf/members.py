"""The agents of a served workflow, each run as the served agent would be."""

import copy
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from agent_framework import (
    Agent,
    AgentExecutor,
    AgentResponseUpdate,
    AgentSession,
    Message,
    ResponseStream,
    Workflow,
)

from .events import Events
from .executors import executors
from .holds import is_owners_step
from .pauses import take_queued
from .runs import AgentRun
from .scope import Scope
from .settling import without_pause
from .state import dump_state, reading_state


class Members:
    """Takes over the agents in one turn's copy of a workflow."""

    def __init__(self, scope: Scope, workflow: Workflow, histories: dict[str, list[str]]) -> None:
        self.speaking: set[str] = set()
        """The executors whose agents' words go straight to the reply."""
        self.finished: list[tuple[str, AgentRun]] = []
        """With the speaker's name, in order."""
        self._scope, self._histories = scope, histories
        with reading_state():
            self._saved: dict[str, Any] = dict((scope.run.state or {}).get("members", {}))
        self._sessions: dict[str, tuple[AgentSession, list[str]]] = {}
        """Of those that have run in this turn, with the keys of their histories."""
        chosen = [*workflow.get_output_executors(), *workflow.get_intermediate_executors()]
        everyone = _is_plain_team(workflow)
        for executor in executors(workflow):
            if isinstance(executor, AgentExecutor) and isinstance(executor.agent, Agent):
                if everyone or executor in chosen:
                    self.speaking.add(executor.id)
                # One agent may serve two executors, so each gets a double of its own.
                agent, double = executor.agent, copy.copy(executor.agent)
                vars(double)["run"] = partial(self._run, executor.id, agent)
                vars(executor).update({k: double for k, v in vars(executor).items() if v is agent})

    def states(self) -> dict[str, Any]:
        """What each keeps for the next prompt."""
        states = dict(self._saved)
        for name, (session, histories) in self._sessions.items():
            kept = {key: value for key, value in session.state.items() if key not in histories}
            states[name] = dump_state(without_pause(kept))
        return states

    def _run(
        self,
        name: str,
        agent: Agent[Any],
        messages: list[Message],
        *,
        session: AgentSession,
        stream: bool,
        **_: Any,
    ) -> Any:
        scope, histories = self._scope, self._histories[agent.id]
        events = Events(scope.run.reply if name in self.speaking else None, name)
        agent_run = AgentRun(scope, events, agent)

        async def updates() -> AsyncIterator[AgentResponseUpdate]:
            if histories[0] not in session.state:
                session.state |= _session(self.states().get(name, {})).state
            self._sessions[name] = session, histories
            async for update in agent_run.updates(messages, session):
                yield update
            if queued := take_queued(agent, session):
                agent_run.response.messages.append(Message("assistant", queued))
            self.finished.append((name, agent_run))

        streamed = ResponseStream(updates(), finalizer=lambda _: agent_run.response)
        return streamed if stream else streamed.get_final_response()


def _session(state: dict[str, Any]) -> AgentSession:
    return AgentSession.from_dict({"session_id": "member", "state": state})


def _is_plain_team(workflow: Workflow) -> bool:
    """Whether an orchestration made it, with no step of the owner's that could be a filter."""
    modules = {type(each).__module__ for each in executors(workflow)}
    return (
        not workflow.get_intermediate_executors()
        and any(module.startswith("agent_framework_orchestrations") for module in modules)
        and not any(map(is_owners_step, executors(workflow)))
    )
