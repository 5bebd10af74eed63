"""Tools that a client describes in its request and runs by itself."""

import re
from typing import Any

from ..adapters.contract import ExternalTool
from ..core.errors import ApiError

NAME = re.compile(r"[\w-]{1,64}", re.ASCII)  # what every provider accepts


def client_tool(name: str, description: str | None, parameters: Any) -> ExternalTool:
    if not NAME.fullmatch(name):
        raise ApiError("invalid_request", "tools: a name is 1 to 64 letters, digits, _ or -.")
    if not isinstance(parameters, dict | None):
        raise ApiError("invalid_request", f"tools: the parameters of {name} must be a JSON Schema.")
    schema = {"type": "object", "properties": {}, **(parameters or {})}
    return ExternalTool(name, description or name, schema)
