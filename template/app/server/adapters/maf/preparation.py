"""At start-up: bring the agent's state into the session, or refuse what would stay outside it."""

import asyncio
from pathlib import Path
from typing import Any

from agent_framework import (
    Agent,
    BackgroundAgentsProvider,
    ContextProvider,
    FileMemoryProvider,
    FileSystemAgentFileStore,
    HistoryProvider,
    InMemoryAgentFileStore,
    InMemoryHistoryProvider,
    TodoProvider,
    TodoSessionStore,
)

from app.server.adapters.maf.middleware import Meter, ModelCalls, ToolFailures
from app.server.context import current_turn
from app.server.errors import StartupError

PROVIDER_HISTORY = ("conversation", "conversation_id", "previous_response_id")


def prepare(agent: Agent[Any]) -> str:
    """Returns the key of the session's state that holds the history."""
    _prepare(agent)
    history = _history_key(agent, InMemoryHistoryProvider.DEFAULT_SOURCE_ID)
    agent.context_providers.append(ModelCalls(history, agent.default_options.get("store")))
    return history


def _prepare(agent: Any) -> None:
    if not isinstance(agent, Agent):
        raise StartupError(
            f"Only an Agent can be served or used as a tool, not {type(agent).__name__}. A "
            "workflow or remote agent keeps state outside the session, where others would share "
            "it. Build and run it inside a tool instead, anew for each call."
        )
    for name in PROVIDER_HISTORY:
        if agent.default_options.get(name):
            raise StartupError(
                f"The agent fixes `{name}`, so all sessions would share one history. Remove it: "
                "the server keeps each session's history."
            )
    for provider in agent.context_providers:
        _keep_in_session(provider)
    client: Any = agent.client
    if not any(isinstance(middleware, Meter) for middleware in client.chat_middleware):
        client.chat_middleware.append(Meter())
        client.function_middleware.insert(0, ToolFailures())
    for tool in agent.default_options["tools"]:
        if nested := getattr(tool, "_wrapped_agent", None):
            _prepare(nested)


def _history_key(agent: Agent[Any], default: str) -> str:
    for provider in agent.context_providers:
        if isinstance(provider, HistoryProvider) and provider.load_messages:
            return provider.source_id
    agent.context_providers.insert(0, InMemoryHistoryProvider(default))
    return default


def _keep_in_session(provider: ContextProvider) -> None:
    remedy = None
    if isinstance(provider, FileMemoryProvider):
        if provider.scope or not _is_default_store(provider.store):
            remedy = "Give it no scope and the default store, or set disable_file_memory=True"
        provider.store = SessionFiles()
    elif isinstance(provider, HistoryProvider):
        if provider.load_messages and not isinstance(provider, InMemoryHistoryProvider):
            remedy = "Remove it, or set load_messages=False to keep it as a log"
    elif isinstance(provider, TodoProvider) and not isinstance(provider.store, TodoSessionStore):
        remedy = "Leave its store at the default"
    elif isinstance(provider, BackgroundAgentsProvider):
        remedy = "Use agent.as_tool() instead"
    if remedy:
        raise StartupError(
            f"{type(provider).__name__} keeps its state outside the session, where it could not "
            f"be saved, undone or erased with it. {remedy}."
        )


def _is_default_store(store: object) -> bool:
    if isinstance(store, FileSystemAgentFileStore):
        return store.root_path == Path("agent-file-memory").resolve()
    return isinstance(store, InMemoryAgentFileStore)


def _session_dict(name: str) -> Any:
    return property(
        lambda _: current_turn().state.setdefault("file_memory", {}).setdefault(name, {})
    )


class SessionFiles(InMemoryAgentFileStore):
    """File memory whose files are part of the running turn's session."""

    _files = _session_dict("files")
    _dir_counts = _session_dict("counts")
    _explicit_dirs = _session_dict("folders")

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
