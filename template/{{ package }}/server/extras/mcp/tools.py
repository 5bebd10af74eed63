"""Turns what a server lists into tools that every provider accepts, as <server>_<tool>."""

import hashlib
import logging
import re
from dataclasses import dataclass, field
from typing import Any

from .config import Entry, matches
from .schemas import Schema, portable

logger = logging.getLogger(__name__)
TOOL_NAME = re.compile(r"[A-Za-z][\w-]{0,63}", re.ASCII)
ARGUMENT_NAME = re.compile(r"[\w.-]{1,64}", re.ASCII)


@dataclass
class Listing:
    tools: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By name, as the server wrote them."""
    refused: set[str] = field(default_factory=set)
    """Those that the SDK will not call, for their `x-mcp-header`."""


@dataclass(frozen=True)
class Tool:
    name: str
    own_name: str
    description: str
    parameters: Schema
    renamed: dict[str, str]
    """The server's names for arguments, by the model's."""
    needs_approval: bool

    def own_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {self.renamed.get(name, name): value for name, value in arguments.items()}


class Catalog:
    """One server of mcp.json. It keeps no list, since each caller may have their own."""

    def __init__(self, name: str, entry: Entry) -> None:
        self.name, self.entry = name, entry
        self._warned: set[str] = set()

    def tools(self, listing: Listing) -> list[Tool]:
        names, tools = list(listing.tools), []
        for pattern in self.entry.tools:
            if names and not any(matches(name, [pattern]) for name in names):
                self.warn(f" has no tool {pattern!r}, only {names}")
        for pattern in self.entry.idle_guards(names):
            self.warn(f" has no tool {pattern!r}, only {names}, so each of them needs approval")
        for name in filter(self.entry.offers, names):
            try:
                tools.append(self._tool(name, listing))
            except ValueError as error:
                self.warn(f": left out {name!r}, as {error}.")
        return tools

    def warn(self, words: str) -> None:
        """Once, however many turns and callers meet it."""
        if words not in self._warned:
            self._warned.add(words)
            logger.warning("MCP server %r%s", self.name, words)

    def _tool(self, name: str, listing: Listing) -> Tool:
        listed = listing.tools[name]
        if name in listing.refused:
            raise ValueError("its x-mcp-header is not valid")
        match listed:
            case {"execution": {"taskSupport": "required"}}:
                raise ValueError("it runs only as an MCP task")
        parameters, rules = portable(listed.get("inputSchema"))
        texts = (listed.get("description"), listed.get("title"), name, self.name)
        description = next((t for t in texts if isinstance(t, str) and t.strip()), "A tool")
        return Tool(
            _plain(f"{self.name}_{name}", TOOL_NAME),
            name,
            description if rules in description else f"{description}\n\n{rules}",
            parameters,
            _rename_arguments(parameters),
            self.entry.gates(name, list(listing.tools)),
        )


def _rename_arguments(parameters: Schema) -> dict[str, str]:
    """Claude refuses names such as `$filter` and `ids[]`."""
    names = {own: _plain(own, ARGUMENT_NAME) for own in parameters["properties"]}
    properties = {}
    for own, schema in parameters["properties"].items():
        if names[own] != own:
            schema = schema | {"description": f"`{own}`. {schema.get('description', '')}".strip()}
        properties[names[own]] = schema
    parameters["properties"] = properties
    if "required" in parameters:
        parameters["required"] = [names[own] for own in parameters["required"]]
    return {name: own for own, name in names.items() if name != own}


def _plain(name: str, allowed: re.Pattern[str]) -> str:
    """A changed name gets a digest, to stay distinct."""
    if allowed.fullmatch(name):
        return name
    plain = re.sub(r"[^A-Za-z0-9]+", "_", name).lstrip("_0123456789") or "tool"
    return f"{plain[:57]}_{hashlib.sha256(ascii(name).encode()).hexdigest()[:6]}"
