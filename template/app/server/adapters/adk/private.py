"""Every private name of ADK's that the adapter uses. `check` stops start-up if one has gone."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from google.adk.runners import Runner
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool
from google.adk.workflow import BaseNode, FunctionNode
from google.genai.types import FunctionDeclaration

from ...core.private import require_private

PACKAGE = "google-adk"


def _module(name: str) -> Any:
    try:
        return import_module(f"google.adk.{name}")
    except ModuleNotFoundError:
        return ModuleType(f"google.adk.{name}")  # so that `check` can say what is missing


aborts = _module("events._abort_events")
errors = _module("workflow._errors")
interrupts = _module("workflow.utils._workflow_hitl_utils")
metadata = _module("events._internal_metadata")
node_tool = _module("tools._node_tool")
replay = _module("workflow.utils._rehydration_utils")
router = _module("agents._agent_router")
schemas = _module("utils._schema_utils")
threads = _module("utils._sync_runner")
tool_node = _module("workflow._tool_node")
worker = _module("workflow._parallel_worker")


def check() -> None:
    require_private(
        PACKAGE,
        (aborts, "_INVOCATION_ABORTED"),
        (errors, "NodeInterruptedError"),
        (interrupts, "confirmation_interrupt_id parse_tool_confirmation"),
        (metadata, "RESTORED_EVENT_KEY"),
        (node_tool, "NodeTool"),
        (replay, "_schema_expects_text _unwrap_response _validate_resume_response"),
        (router, "find_agent_to_run"),
        (schemas, "validate_schema"),
        (threads, "use_executor_for_sync_callables"),
        (tool_node, "_ToolNode"),
        (worker, "_ParallelWorker"),
        (FunctionNode, "_run_impl _bind_parameters _coerce_param"),
        (FunctionNode(func=check), "_type_hints"),
        (Runner, "_find_agent_to_run"),
        (BaseTool, "_get_declaration"),
        (FunctionTool(check), "_require_confirmation"),
    )


def aborted() -> str:
    """The error code by which ADK knows that an invocation and its tasks will not go on."""
    return str(aborts._INVOCATION_ABORTED)


def declaration(tool: BaseTool) -> FunctionDeclaration | None:
    return tool._get_declaration()


def is_gated(tool: Any) -> bool:
    """ADK's public check needs a call. MCP's classes need a package, so these go by name."""
    if {"FunctionTool", "McpTool", "McpToolset"}.isdisjoint(k.__name__ for k in type(tool).__mro__):
        return False
    require_private(PACKAGE, (tool, "_require_confirmation"))
    return bool(tool._require_confirmation)


def wrappers() -> tuple[type, ...]:
    """The nodes that ADK puts around a tool, and around a parallel worker."""
    return tool_node._ToolNode, worker._ParallelWorker


def worker_of(node: Any) -> list[BaseNode]:
    if not isinstance(node, worker._ParallelWorker):
        return []
    require_private(PACKAGE, (node, "_node"))
    return [node._node]


def request_options(model: Any) -> Any:
    """What a model adds to each request."""
    if type(model).__name__ != "LiteLlm":
        return getattr(model, "extra_request_args", None)
    require_private(PACKAGE, (model, "_additional_args"))
    return model._additional_args


@cache
def run_functions_with(run: Callable[..., Any]) -> None:
    """On the class, since a running step may name a function that start-up cannot see."""
    original = FunctionNode._run_impl
    FunctionNode._run_impl = lambda self, **given: run(original, self, **given)  # type: ignore[method-assign]


def arguments(node: FunctionNode, context: Any, node_input: Any) -> dict[str, Any]:
    return node._bind_parameters(context, node_input)


def with_arguments(
    node: FunctionNode, bound: dict[str, Any], as_json: dict[str, Any]
) -> FunctionNode:
    """A copy that runs on these, whatever the state holds."""
    given, copy = dict(bound), node.model_copy()
    for name, value in as_json.items():
        given[name] = node._coerce_param(name, value, node._type_hints.get(name, Any))
    vars(copy)["_bind_parameters"] = lambda *_: given
    return copy


def fits(response: dict[str, Any], schema: Any) -> bool:
    """Whether ADK would take this answer to a request for input."""
    value = replay._unwrap_response(response, parse_json=not replay._schema_expects_text(schema))
    try:
        replay._validate_resume_response(value, schema)
    except ValueError:
        return False
    return True
