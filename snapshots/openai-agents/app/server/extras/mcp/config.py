"""Reads mcp.json. Errors name the place and never the value, which may be a key."""

import json
import os
import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ValidationError, model_validator

from app.server.errors import StartupError

VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


def _expand(text: str) -> str:
    def value(match: re.Match[str]) -> str:
        found = os.environ.get(match[1]) or match[2]
        if found is None:
            raise ValueError(f"{match[1]} is not set. Put it in .env")
        return found

    return VARIABLE.sub(value, text)


Text = Annotated[str, AfterValidator(_expand)]


class Entry(BaseModel, coerce_numbers_to_str=True, hide_input_in_errors=True):
    type: str = ""
    command: Text = ""
    args: list[Text] = []
    env: dict[str, Text] = {}
    cwd: Text | None = None
    url: Text = ""
    headers: dict[str, Text] = {}
    tools: list[str] = ["*"]

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        self.command, self.url = self.command.strip(), self.url.strip()
        if bool(self.command) == bool(self.url):
            raise ValueError("give either a command or a url")
        if self.url and not self.url.lower().startswith(("http://", "https://")):
            raise ValueError("url must start with http:// or https://")
        if self.type.lower() == "sse":
            raise ValueError("SSE is not supported. Use the server's streamable HTTP url")
        return self


def read_entries(path: Path) -> dict[str, Entry]:
    try:
        # Given bytes, json copes with a byte order mark and with UTF-16.
        document = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except (OSError, ValueError) as error:
        raise StartupError(f"Cannot read {path} (AGENT_MCP_CONFIG): {error}") from None
    servers = document.get("mcpServers") if isinstance(document, dict) else None
    if not isinstance(servers, dict):
        raise StartupError(f'{path} must hold {{"mcpServers": {{"<name>": {{...}}}}}}.')
    entries = {}
    for name, fields in servers.items():
        try:
            if not (isinstance(fields, dict) and fields.get("disabled") is True):
                entries[name] = Entry.model_validate(fields)
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, (name, *problem["loc"])))
            message = problem["msg"].removeprefix("Value error, ")
            raise StartupError(f"Bad MCP server in {path}, at {place}: {message}.") from None
    return entries


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    names = [name for name, _ in pairs]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"{name!r} is given twice")
    return dict(pairs)
