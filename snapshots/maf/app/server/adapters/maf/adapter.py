"""Microsoft Agent Framework: one agent serves every session, and each turn loads an AgentSession.

What is saved is that session and, while it waits for answers, `waiting` (the framework's requests).
A workflow saves more: see workflows.py.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from agent_framework import (
    Agent,
    AgentSession,
    BaseAgent,
    Content,
    FunctionalWorkflow,
    FunctionalWorkflowDefinition,
    FunctionTool,
    Message,
    MiddlewareFailure,
    Workflow,
    WorkflowAgent,
)

from ...core.errors import GuardrailError
from ...core.events import Prompt
from ..attributes import own_attributes, separate
from ..builders import Builder
from ..contract import ExternalTool, Outcome, Run, Setup, refuse_input, refuse_name_clash
from . import pauses
from .copies import HOOKS, separate_workflows
from .events import Events
from .history import new_message, trim
from .inputs import InputWorkflow
from .model_calls import watch_model_calls
from .preparation import Preparation
from .runs import AgentRun
from .scope import SCOPE, Scope
from .settling import settle
from .sharing import check_user, disown_sessions
from .state import (
    dump_session,
    load_session,
    reading_state,
    with_state_of,
)
from .tool_calls import watch_tool_calls
from .tools import names_of, tools_of
from .views import watch_responses
from .workflows import WorkflowTurn

KINDS = (BaseAgent, Workflow, FunctionalWorkflow, FunctionalWorkflowDefinition)


class MafAdapter:
    framework = "maf"

    def __init__(self, given: Any, setup: Setup) -> None:
        watch_model_calls()
        watch_tool_calls()
        watch_responses()
        self._context = setup.context
        built = Builder(given, setup, KINDS, "an Agent or a Workflow").once()
        self._prepared = Preparation(built, setup.memory)
        agent = self._prepared.agent
        self.input_schema = agent.input_schema if isinstance(agent, InputWorkflow) else None
        self.filters: Sequence[str] = self._prepared.filters
        separate(HOOKS, (getattr(each, "__self__", each) for each in self._prepared.middleware))
        separate_workflows()
        disown_sessions()

    def check_input(self, prompt: Prompt) -> None:
        if isinstance(agent := self._prepared.agent, InputWorkflow):
            agent.start(prompt)
        else:
            refuse_input(prompt)

    def check_tools(self, tools: Sequence[ExternalTool]) -> None:
        refuse_name_clash(tools, names_of(self._tools()))

    def parameters(self, tool: str) -> dict[str, Any] | None:
        own = (each for each in self._tools() if isinstance(each, FunctionTool))
        return next((each.parameters() for each in own if each.name == tool), None)

    async def run(self, run: Run) -> Outcome:
        check_user(self._prepared.providers)
        agent, session = self._prepared.agent, self._load(run)
        SCOPE.set(scope := Scope(run, self._kwargs(run), {session.session_id}))
        try:
            with own_attributes(scope.identities):
                if isinstance(agent, WorkflowAgent):
                    return await WorkflowTurn(scope, agent, self._prepared).run(session)
                return await self._run_agent(scope, agent, session)
        except MiddlewareFailure:
            raise GuardrailError from None

    def _tools(self) -> list[Any]:
        return [tool for agent in self._prepared.served for tool in tools_of(agent)]

    def _kwargs(self, run: Run) -> dict[str, Any]:
        if not self._context:
            return {}
        made = run.owners_context(self._context)
        return dict(made) if isinstance(made, Mapping) else {"context": made}

    def _load(self, run: Run) -> AgentSession:
        histories = self._prepared.histories
        with reading_state():
            if run.state is None:
                session = AgentSession()
                seed = [new_message(message.role, message.content) for message in run.seed]
                session.state[histories[0]] = {"messages": seed}
            else:
                session = load_session(run.state, histories[0])
            if run.settled:
                settle(session, histories[0], run.settled, run.state.get("paused"))
            trim(run, session, histories)
        return session

    async def _run_agent(self, scope: Scope, agent: Agent[Any], session: AgentSession) -> Outcome:
        run = scope.run
        if isinstance(run.input, Prompt):
            messages = [new_message("user", run.input.text)]
        else:
            run.keep_state(partial(with_state_of, session, self._prepared.histories[0]))
            with reading_state():
                asked = map(Content.from_dict, run.state["waiting"])
                responses = [pauses.response_to(scope, request) for request in asked]
            messages = [Message("user" if r.function_call else "tool", [r]) for r in responses]
        agent_run = AgentRun(scope, Events(run.reply), agent)
        async for _ in agent_run.updates(messages, session):
            pass
        waiting = agent_run.requests + pauses.take_queued(agent, session)
        state = dump_session(session, self._prepared.histories[0])
        if not waiting:
            return Outcome(state, output=agent_run.output)
        state["waiting"] = [request.to_dict() for request in waiting]
        return pauses.paused(scope, state, waiting)
