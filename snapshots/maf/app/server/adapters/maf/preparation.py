"""At start-up: bring the agent's state into the session, or refuse what would stay outside it."""

import logging
from typing import Any

from agent_framework import (
    Agent,
    AgentExecutor,
    ContextProvider,
    FileAccessProvider,
    FileMemoryProvider,
    FunctionalWorkflowAgent,
    HistoryProvider,
    InMemoryAgentFileStore,
    InMemoryHistoryProvider,
    WorkflowAgent,
)

from ...core.errors import StartupError
from ...core.memory import NO_MEMORY
from ..inspection import fixed_history
from . import checks, private
from .archives import in_session
from .executors import executors
from .files import SESSION_FILES, KeptFiles
from .filters import adapted, unwrapped
from .functional import as_graph
from .history import LocalHistory
from .holds import filters_of, reviews
from .limits import lift_loops
from .own_runs import preparing, set_providers_aside
from .provided import AddedMiddleware, Unchanged, await_providers

logger = logging.getLogger(__name__)
OWN_HISTORY = InMemoryHistoryProvider.DEFAULT_SOURCE_ID


class Preparation:
    def __init__(self, built: Any, memory: Any) -> None:
        self.agent: Agent[Any] | WorkflowAgent = checks.servable(as_graph(built))
        lift_loops()
        self.filters = filters_of(self.agent)
        self.served: list[Agent[Any]] = []
        """The agent, or the members of the workflow."""
        self.member_histories: dict[str, list[str]] = {}
        """By the agent's id."""
        self._memory = memory
        self.providers: list[ContextProvider] = []
        self.middleware: list[Any] = []
        with preparing():
            self.histories = self._serve(self.agent)
            """The keys of the session's state that hold histories, the agent's own first."""

    def _serve(self, agent: Agent[Any] | WorkflowAgent) -> list[str]:
        if isinstance(agent, WorkflowAgent):
            for executor in executors(agent.workflow):
                if isinstance(executor, AgentExecutor):
                    if isinstance(member := executor.agent, Agent):
                        self.member_histories[member.id] = self._serve(member)
                    else:
                        self._helper(member, executor.id)
            histories = self._keep_in_session(agent, OWN_HISTORY)
            if any(map(reviews, agent.context_providers)):
                agent.context_providers = [Unchanged(), *agent.context_providers, Unchanged()]
            return histories
        histories = self._prepare(agent, OWN_HISTORY)
        if len(set(histories)) < len(histories):
            raise StartupError(
                "An agent used as a tool with propagate_session=True would write into another's "
                "history. Give its InMemoryHistoryProvider a source_id of its own."
            )
        if not any(isinstance(provider, LocalHistory) for provider in agent.context_providers):
            store = agent.default_options.get("store")
            agent.context_providers.append(LocalHistory(histories[0], store))
        self.served.append(agent)
        return histories

    def _prepare(self, agent: Agent[Any], history: str) -> list[str]:
        if problem := fixed_history(agent.default_options):
            raise StartupError(f"The agent cannot be served. {problem}")
        histories = self._keep_in_session(agent, history)
        middleware = list(agent.middleware or ())
        if not any(isinstance(each, AddedMiddleware) for each in agent.context_providers):
            middleware += [await_providers] * any(map(reviews, agent.context_providers))
            agent.context_providers.append(AddedMiddleware())
        agent.middleware = adapted(middleware)
        client: Any = agent.client
        self.middleware += map(unwrapped, (*middleware, *client.chat_middleware))
        self.middleware += client.function_middleware
        client.chat_middleware = adapted(client.chat_middleware)
        for tool in agent.default_options["tools"]:
            if helper := private.wrapped_agent(tool):
                kept = self._helper(helper, tool.name)
                if kept and private.shares_session(tool):
                    histories += kept
                    logger.warning(
                        "with propagate_session, the tool %s shares its parent's state but not "
                        "its history. It reads only its task and its own earlier calls",
                        tool.name,
                    )
        return histories

    def _helper(self, agent: Any, name: str) -> list[str]:
        if isinstance(agent, FunctionalWorkflowAgent):
            raise StartupError(checks.not_servable(agent))
        if isinstance(agent, WorkflowAgent):
            for executor in executors(agent.workflow):
                if isinstance(executor, AgentExecutor):
                    self._helper(executor.agent, name)
            return self._keep_in_session(agent, f"history:{name}")
        if not isinstance(agent, Agent):
            return []
        checks.refuse_approvals(agent, name)
        return self._prepare(agent, f"history:{name}")

    def _keep_in_session(self, agent: Agent[Any] | WorkflowAgent, history: str) -> list[str]:
        set_providers_aside(agent)
        providers = agent.context_providers
        self.providers += providers
        providers[:] = map(in_session, providers)
        for provider in providers:
            checks.refuse_outside_state(provider)
            if isinstance(provider, FileMemoryProvider):
                self._move_files(provider)
            elif isinstance(provider, FileAccessProvider):
                _confine_files(provider)
        loaded = (p for p in providers if isinstance(p, HistoryProvider) and p.load_messages)
        if histories := [provider.source_id for provider in loaded]:
            return histories
        providers.insert(0, InMemoryHistoryProvider(history))
        return [history]

    def _move_files(self, provider: FileMemoryProvider) -> None:
        if isinstance(provider.store, KeptFiles):
            return
        if not provider.scope:
            provider.store, provider.scope = SESSION_FILES, "memory"
        elif self._memory:
            provider.store = self._memory.USER_FILES
        else:
            raise StartupError(f"File memory with a scope outlasts the session. {NO_MEMORY}")


def _confine_files(provider: FileAccessProvider) -> None:
    """A `scope` is the owner's way to say that all users work on the same files."""
    if provider.scope or provider.disable_write_tools:
        return
    if not provider.session_scoped:
        raise StartupError(
            "All users would read what any of them writes to the agent's file_access_store. Set "
            "file_access_session_scoped=True or file_access_disable_write_tools=True. To share "
            'the files on purpose, add FileAccessProvider(store, scope="shared") yourself.'
        )
    if isinstance(provider.store, InMemoryAgentFileStore):
        provider.store, provider.scope = SESSION_FILES, "workspace"
