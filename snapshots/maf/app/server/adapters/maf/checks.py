"""What start-up refuses."""

from typing import Any

from agent_framework import (
    Agent,
    BackgroundAgentsProvider,
    ContextProvider,
    FileMemoryProvider,
    FunctionTool,
    HistoryProvider,
    InMemoryHistoryProvider,
    TodoProvider,
    TodoSessionStore,
    ToolApprovalMiddleware,
    Workflow,
    WorkflowAgent,
)

from ...core.errors import StartupError
from .files import KeptFiles, is_default_store
from .inputs import InputWorkflow


def servable(built: Any) -> Agent[Any] | WorkflowAgent:
    if isinstance(built, Agent | WorkflowAgent):
        return built
    if not isinstance(built, Workflow):
        raise StartupError(not_servable(built))
    try:
        return built.as_agent()
    except ValueError:
        return InputWorkflow(built)


def not_servable(agent: Any) -> str:
    return (
        f"A {type(agent).__name__} cannot be served, since it may keep state outside the session. "
        "Serve an Agent with a tool that builds and runs it, anew for each call."
    )


def refuse_outside_state(provider: ContextProvider) -> None:
    if remedy := _remedy(provider):
        raise StartupError(
            f"{type(provider).__name__} keeps its state outside the session, where it could not "
            f"be saved, undone or erased with it. {remedy}."
        )


def _remedy(provider: ContextProvider) -> str | None:
    match provider:
        case InMemoryHistoryProvider() | FileMemoryProvider(store=KeptFiles()):
            return None
        case HistoryProvider(load_messages=True):
            return "Remove it, or set load_messages=False to keep it as a log"
        case FileMemoryProvider() if not is_default_store(provider.store):
            return "Give it an InMemoryAgentFileStore, or set disable_file_memory=True"
        case TodoProvider() if not isinstance(provider.store, TodoSessionStore):
            return "Leave its store at the default"
        case BackgroundAgentsProvider():
            return "Use agent.as_tool() instead"
    return None


def refuse_approvals(helper: Agent[Any], name: str) -> None:
    for middleware in helper.middleware or ():
        if isinstance(middleware, ToolApprovalMiddleware) and middleware.auto_approval_rules:
            return
    for tool in helper.default_options["tools"]:
        if isinstance(tool, FunctionTool) and tool.approval_mode == "always_require":
            raise StartupError(
                f"{tool.name!r} needs approval, but the framework cannot pause an agent used as a "
                f"tool ({name!r}). Give the tool to the main agent or to a member of a served "
                'workflow, or approve the whole task with as_tool(approval_mode="always_require").'
            )
