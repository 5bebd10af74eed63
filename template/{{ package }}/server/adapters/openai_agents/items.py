"""The SDK's several kinds of call item, read and edited alike."""

import json
from typing import Any

from agents.tool_context import ToolContext
from pydantic import BaseModel

from ...core.events import ToolCall
from ..tool_calls import DENIED, as_call

ARGUMENTS = {
    "function_call": "arguments",
    "custom_tool_call": "input",
    "shell_call": "action",
    "local_shell_call": "action",
    "apply_patch_call": "operation",
    "computer_call": "action",
}
"""By the type of a call that runs in this process: the field that says what to do."""


def as_dict(item: Any) -> dict[str, Any]:
    return item.model_dump(exclude_none=True) if isinstance(item, BaseModel) else dict(item)


def read_call(raw_item: Any) -> ToolCall:
    item = as_dict(raw_item)
    given = item.get(ARGUMENTS.get(item["type"], "arguments"))
    return as_call(
        item.get("call_id") or item.get("id"),
        item.get("name") or item["type"].removesuffix("_call"),
        item.get("actions") or item.get("operations") or given,
    )


def running_call(context: ToolContext[Any]) -> ToolCall:
    return as_call(context.tool_call_id, context.tool_name, context.tool_arguments)


def edit_call(item: dict[str, Any], arguments: dict[str, Any]) -> None:
    field, value = ARGUMENTS[item["type"]], json.dumps(arguments, ensure_ascii=False)
    raw = arguments["raw"] if arguments.keys() == {"raw"} else None  # as `as_call` shows it
    if item.get("operations"):  # several patches in one call
        item["operations"] = raw if isinstance(raw, list) else [arguments]
    elif not isinstance(item.get(field), str):
        item[field] = arguments
    elif field == "input" and isinstance(raw, str):  # free text
        item[field] = raw
    else:
        is_patches = isinstance(raw, list) and item["name"].startswith("apply_patch")
        item[field] = json.dumps({"operations": raw}) if is_patches else value


def output_item(call: dict[str, Any], text: str) -> dict[str, Any] | None:
    """None for a computer's call, whose result must be a screenshot."""
    item: dict[str, Any] = {"type": f"{call['type']}_output", "call_id": call["call_id"]}
    failed = text.startswith(("Error:", DENIED))
    if caller := call.get("caller"):
        item["caller"] = caller
    match call["type"]:
        case "computer_call":
            return None
        case "shell_call":
            outcome = {"type": "exit", "exit_code": int(failed)}
            return item | {"output": [{"stdout": text, "stderr": "", "outcome": outcome}]}
        case "apply_patch_call":
            item["status"] = "failed" if failed else "completed"
    return item | {"output": text}
