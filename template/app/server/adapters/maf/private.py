"""Every private name of the framework that the adapter relies on, and their check at start-up."""

import inspect
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from agent_framework import (
    Agent,
    Executor,
    FunctionTool,
    Message,
    ResponseStream,
    SessionContext,
    WorkflowBuilder,
)

from ...core.private import require_private

_tools: Any = import_module("agent_framework._tools")
_middleware: Any = import_module("agent_framework._middleware")
ENCODING = "agent_framework._workflows._checkpoint_encoding"
PAUSE, BUDGET = "tool_approval", "_function_invocation_budget_state"
"""Keys of a session's state, where the framework keeps its place in a paused run."""
QUEUE = "queued_approval_requests"
"""In the state of a harness's approval middleware."""


def check() -> None:
    no_client: Any = SimpleNamespace()
    tool = Agent(no_client, name="sample").as_tool()
    workflow = WorkflowBuilder(start_executor=Agent(no_client, name="sample")).build()
    context = SessionContext(input_messages=[])
    context.extend_messages("sample", [Message("user", ["sample"])])
    require_private(
        "agent-framework-core",
        (tool, "_wrapped_agent"),
        (_named("as_tool()", _closure(tool)), "propagate_session"),
        (_named("Message", context.get_messages()[0].additional_properties), "_attribution"),
        (_tools, "_FunctionArgumentValidationError _FunctionArgumentsChangedAfterApproval"),
        (_named("session keys", dict.fromkeys(_session_keys())), f"{PAUSE} {BUDGET}"),
        (_middleware, "categorize_middleware AgentMiddlewarePipeline"),
        (workflow, "_runner"),
        (getattr(workflow, "_runner", None), "_max_iterations"),
        (import_module(ENCODING), "encode_checkpoint_value decode_checkpoint_value"),
    )


def wrapped_agent(tool: Any) -> Any:
    """The agent behind `as_tool()`, or None: other tools lack the name, which `check` has seen."""
    return tool._wrapped_agent if hasattr(tool, "_wrapped_agent") else None


def shares_session(tool: FunctionTool) -> bool:
    return bool(_closure(tool)["propagate_session"])


def source_of(message: Message) -> str | None:
    """The provider that added a message, if one did."""
    source: str | None = message.additional_properties.get("_attribution", {}).get("source_id")
    return source


def is_about_arguments(error: Exception) -> bool:
    """Whether the framework raised it to itself, before the tool began."""
    return isinstance(
        error,
        _tools._FunctionArgumentValidationError | _tools._FunctionArgumentsChangedAfterApproval,
    )


def by_kind(middleware: Any) -> list[tuple[str, Any]]:
    """It, or the parts of a bundle, each with its kind: agent, chat or function."""
    kinds: dict[str, list[Any]] = _middleware.categorize_middleware([middleware])
    return [(kind, each) for kind, found in kinds.items() for each in found]


async def with_hooks(context: Any, stream: ResponseStream[Any, Any]) -> Any:
    """The stream with all the hooks and gates that middleware has put on its context."""

    async def give(context: Any, _: Any) -> None:
        context.result = stream

    return await _middleware.AgentMiddlewarePipeline(give).execute(context, None)


def allow_steps(workflow: Any, steps: int) -> None:
    """The most that it may have taken when it ends. It never lowers the number."""
    workflow._runner._max_iterations = max(workflow._runner._max_iterations, steps)


def encode(value: Any) -> Any:
    return import_module(ENCODING).encode_checkpoint_value(value)


def decode(value: Any, classes: frozenset[str]) -> Any:
    """Makes no object but of the framework's classes, plain ones and these."""
    return import_module(ENCODING).decode_checkpoint_value(value, allowed_types=classes)


def check_orchestrator(executor: Executor) -> None:
    require_private("agent-framework-orchestrations", (executor, "_termination_condition"))


def judge_from(executor: Any, start: int) -> None:
    """Hide the first messages from a team's termination condition."""
    if condition := executor._termination_condition:
        executor._termination_condition = lambda conversation: condition(conversation[start:])


def _session_keys() -> list[str]:
    return [value for name, value in vars(_tools).items() if name.endswith("_STATE_KEY")]


def _closure(tool: FunctionTool) -> dict[str, Any]:
    return dict(inspect.getclosurevars(tool.func).nonlocals) if tool.func else {}


def _named(name: str, values: dict[str, Any]) -> object:
    return SimpleNamespace(__name__=name, **values)
