"""Every private name of ADK's that the adapter uses. `check` stops start-up if one has gone."""

from importlib import import_module
from types import ModuleType
from typing import Any

from google.adk.runners import Runner
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool
from google.genai.types import FunctionDeclaration

from app.server.private import require_private

PACKAGE = "google-adk"


def _module(name: str) -> Any:
    try:
        return import_module(f"google.adk.{name}")
    except ModuleNotFoundError:
        return ModuleType(f"google.adk.{name}")  # so that `check` can say what is missing


aborts = _module("events._abort_events")
errors = _module("workflow._errors")
interrupts = _module("workflow.utils._workflow_hitl_utils")
node_tool = _module("tools._node_tool")
replay = _module("workflow.utils._rehydration_utils")
router = _module("agents._agent_router")
schemas = _module("utils._schema_utils")
threads = _module("utils._sync_runner")


def check() -> None:
    require_private(
        PACKAGE,
        (aborts, "_INVOCATION_ABORTED"),
        (errors, "NodeInterruptedError"),
        (interrupts, "confirmation_interrupt_id"),
        (node_tool, "NodeTool"),
        (replay, "_schema_expects_text _unwrap_response _validate_resume_response"),
        (router, "find_agent_to_run"),
        (schemas, "validate_schema"),
        (threads, "use_executor_for_sync_callables"),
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


def fits(response: dict[str, Any], schema: Any) -> bool:
    """Whether ADK would take this answer to a request for input."""
    value = replay._unwrap_response(response, parse_json=not replay._schema_expects_text(schema))
    try:
        replay._validate_resume_response(value, schema)
    except ValueError:
        return False
    return True
