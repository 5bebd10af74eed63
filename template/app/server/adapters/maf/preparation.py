"""At start-up: bring the agent's state into the session, or refuse what would stay outside it."""

import inspect
from typing import Any

from agent_framework import (
    Agent,
    BackgroundAgentsProvider,
    ContextProvider,
    FileMemoryProvider,
    HistoryProvider,
    InMemoryHistoryProvider,
    TodoProvider,
    TodoSessionStore,
)

from app.server.adapters.inspection import fixed_history
from app.server.adapters.maf.files import SessionFiles, is_default_store
from app.server.adapters.maf.middleware import Meter, ModelCalls, ToolFailures
from app.server.errors import StartupError


def prepare(agent: Agent[Any]) -> list[str]:
    """Returns the keys of the session's state that hold histories, the agent's own first."""
    histories = _prepare(agent, InMemoryHistoryProvider.DEFAULT_SOURCE_ID)
    if len(set(histories)) < len(histories):
        raise StartupError(
            "An agent used as a tool with propagate_session=True would write into another's "
            "history. Give its InMemoryHistoryProvider a source_id of its own."
        )
    agent.context_providers.append(ModelCalls(histories[0], agent.default_options.get("store")))
    return histories


def _prepare(agent: Any, history: str) -> list[str]:
    _refuse_outside_state(agent)
    providers = agent.context_providers
    histories = [
        p.source_id for p in providers if isinstance(p, HistoryProvider) and p.load_messages
    ]
    if not histories:
        providers.insert(0, InMemoryHistoryProvider(history))
        histories = [history]
    for provider in providers:
        if isinstance(provider, FileMemoryProvider):
            provider.store, provider.scope = SessionFiles(), "memory"
    if not any(isinstance(middleware, Meter) for middleware in agent.client.chat_middleware):
        agent.client.chat_middleware.append(Meter())
        agent.client.function_middleware.insert(0, ToolFailures())
    for tool in agent.default_options["tools"]:
        if nested := getattr(tool, "_wrapped_agent", None):
            kept = _prepare(nested, f"history:{tool.name}")
            _refuse_approvals(nested, tool.name)
            if inspect.getclosurevars(tool.func).nonlocals["propagate_session"]:
                histories += kept
    return histories


def _refuse_outside_state(agent: Any) -> None:
    if not isinstance(agent, Agent):
        raise StartupError(
            f"Only an Agent can be served or used as a tool, not {type(agent).__name__}. A "
            "workflow or remote agent keeps state outside the session, where others would share "
            "it. Build and run it inside a tool instead, anew for each call."
        )
    if problem := fixed_history(agent.default_options):
        raise StartupError(f"The agent cannot be served. {problem}")
    for provider in agent.context_providers:
        if remedy := _remedy(provider):
            raise StartupError(
                f"{type(provider).__name__} keeps its state outside the session, where it could "
                f"not be saved, undone or erased with it. {remedy}."
            )


def _remedy(provider: ContextProvider) -> str | None:
    match provider:
        case InMemoryHistoryProvider() | FileMemoryProvider(store=SessionFiles()):
            return None
        case HistoryProvider(load_messages=True):
            return "Remove it, or set load_messages=False to keep it as a log"
        case FileMemoryProvider() if provider.scope or not is_default_store(provider.store):
            return "Give it no scope and the default store, or set disable_file_memory=True"
        case TodoProvider() if not isinstance(provider.store, TodoSessionStore):
            return "Leave its store at the default"
        case BackgroundAgentsProvider():
            return "Use agent.as_tool() instead"
    return None


def _refuse_approvals(nested: Agent[Any], name: str) -> None:
    if any(getattr(m, "auto_approval_rules", None) for m in nested.middleware or ()):
        return
    for tool in nested.default_options["tools"]:
        if getattr(tool, "approval_mode", None) == "always_require":
            raise StartupError(
                f"{tool.name!r} needs approval, but the framework cannot pause an agent used as a "
                f"tool ({name!r}). Give the tool to the main agent, or approve the whole task with "
                'as_tool(approval_mode="always_require").'
            )
