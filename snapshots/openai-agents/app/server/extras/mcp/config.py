"""Reads mcp.json. Errors name the place and never the value, which may be a key."""

import io
import json
import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import quote

import jsonc  # type: ignore[import-untyped]
from dotenv import dotenv_values
from pydantic import AfterValidator, BaseModel, BeforeValidator, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from ...core.context import Caller
from ...core.environment import variable
from ...core.errors import StartupError
from ...core.files import decode

logger = logging.getLogger(__name__)
EDITOR_VARIABLE = re.compile(r"\$\{(input|command|config):(?!-)")
VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
CALLER = re.compile(r"\$\{caller\.(user|token)\}")
LIKE_CALLER = re.compile(r"\$\{\s*caller\W", re.I)
# Beside letters, digits and _.-~. Nothing here ends a header's value or a quoted part of it.
UNESCAPED = {"user": "@:+|/", "token": "!#$%()*+/:<=>?@[]^`{|}"}
GUARDS = {"tools", "disabledtools", "needsapproval", "disabled"}
# What other tools call our fields.
SYNONYMS = {
    "serverurl": "url",
    "httpurl": "url",
    "includetools": "tools",
    "excludetools": "disabledtools",
    "alwaysallow": "autoapprove",
}


@dataclass(frozen=True)
class Limits:
    connect_seconds: float
    call_seconds: float | None
    turn_seconds: float
    """Of the longest kind of turn."""
    connections: int
    """To one server, for callers of their own."""


def _expand(text: str) -> str:
    def value(match: re.Match[str]) -> str:
        editors = {"workspaceFolder": os.getcwd(), "userHome": os.path.expanduser("~")}
        found = variable(match[1]) or editors.get(match[1]) or match[2]
        if found is None:
            raise ValueError(f"{match[1]} is not set. Put it in .env")
        return found

    if asked := EDITOR_VARIABLE.search(text):
        raise ValueError(
            f"only an editor can fill in ${{{asked[1]}:...}}. Write ${{NAME}}, and set it in .env"
        )
    return VARIABLE.sub(value, text)


def _without_caller(text: str) -> str:
    if LIKE_CALLER.search(text):
        raise ValueError("only headers may name the caller, as ${caller.user} or ${caller.token}")
    return text


def _header(text: str) -> str:
    _without_caller(CALLER.sub("", text))
    return text


def _all_or_none(given: Any) -> Any:
    return ["*"] if given is True else [] if given is False else given


def _without_nulls(given: Any) -> Any:
    return {k: v for k, v in given.items() if v is not None} if isinstance(given, dict) else given


Text = Annotated[str, AfterValidator(_expand), AfterValidator(_without_caller)]
Header = Annotated[str, AfterValidator(_expand), AfterValidator(_header)]
Patterns = Annotated[list[Annotated[str, AfterValidator(str.strip)]], BeforeValidator(_all_or_none)]


class Entry(
    BaseModel, alias_generator=to_camel, coerce_numbers_to_str=True, hide_input_in_errors=True
):
    type: str = ""
    command: Text = ""
    args: list[Text] = []
    env: Annotated[dict[str, Text], BeforeValidator(_without_nulls)] = {}
    env_file: Text = ""
    cwd: Text | None = None
    url: Text = ""
    headers: dict[str, Header] = {}
    tools: Patterns = ["*"]
    disabled_tools: Patterns = []
    needs_approval: Patterns = []
    auto_approve: Patterns = []
    disabled: bool = False

    @property
    def is_personal(self) -> bool:
        return any(map(CALLER.search, self.headers.values()))

    @property
    def needs_token(self) -> bool:
        return any("token" in CALLER.findall(text) for text in self.headers.values())

    def headers_for(self, caller: Caller) -> dict[str, str]:
        def value(match: re.Match[str]) -> str:
            return quote(getattr(caller, match[1]), UNESCAPED[match[1]], errors="surrogatepass")

        return {name: CALLER.sub(value, text) for name, text in self.headers.items()}

    def offers(self, tool: str) -> bool:
        return matches(tool, self.tools) and not matches(tool, self.disabled_tools)

    def gates(self, tool: str, listed: Sequence[str]) -> bool:
        """`listed` are all the server's tools."""
        is_gated = matches(tool, self.needs_approval) or bool(self.idle_guards(listed))
        return is_gated and not matches(tool, self.auto_approve)

    def idle_guards(self, listed: Sequence[str]) -> list[str]:
        """Names that guard no tool. If one is misspelt, any tool may be the one that was meant."""
        names = [*self.needs_approval, *(name for name in self.disabled_tools if "*" not in name)]
        return [name for name in names if not any(matches(tool, [name]) for tool in listed)]

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        self.command, self.url = self.command.strip(), self.url.strip()
        if bool(self.command) == bool(self.url):
            raise ValueError("give either a command or a url")
        if self.url and not self.url.lower().startswith(("http://", "https://")):
            raise ValueError("url must start with http:// or https://")
        if self.command and self.is_personal:
            raise ValueError("a program gets no headers, so it cannot act as the caller")
        if self.type.lower() == "sse":
            raise ValueError("SSE is not supported. Use the server's streamable HTTP url")
        return self

    @model_validator(mode="after")
    def _read_env_file(self) -> Self:
        if self.env_file:
            try:
                text = io.StringIO(decode(Path(self.env_file).read_bytes()), newline=None)
                self.env = _without_nulls(dotenv_values(stream=text)) | self.env
            except (OSError, ValueError):
                raise ValueError("envFile must name a file that can be read as text") from None
        return self


def matches(tool: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(tool, pattern) for pattern in patterns)


def read_entries(path: Path) -> dict[str, Entry]:
    entries = {}
    for name, fields in _read_servers(path).items():
        if isinstance(fields, dict):
            fields = _known(fields, [*map(to_camel, Entry.model_fields)], f"{path}, at {name}")
            if fields.get("disabled") is True:
                continue
        try:
            entry = Entry.model_validate(fields)
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, (name, *problem["loc"])))
            message = problem["msg"].removeprefix("Value error, ")
            raise StartupError(f"Bad MCP server in {path}, at {place}: {message}.") from None
        if "autoApprove" in fields and "needsApproval" not in fields:  # as an editor reads it
            entry.needs_approval = ["*"]
        if not entry.disabled:
            entries[name] = entry
    return entries


def _read_servers(path: Path) -> dict[str, Any]:
    unreadable = f"Cannot read {path} (AGENT_MCP_CONFIG)"
    try:
        text = io.StringIO(decode(path.read_bytes()), newline=None).read()
        # JSON5 would also take comments, but reads "C:\Users" as "C:Users".
        document = jsonc.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno} column {error.colno}, not counting lines with comments"
        raise StartupError(f"{unreadable}: {error.msg}: {place}.") from None
    except (OSError, ValueError, RecursionError) as error:
        raise StartupError(f"{unreadable}: {error}") from None
    if isinstance(document, dict):
        match [*_known(document, ["mcpServers", "servers"], str(path)).values()]:
            case [dict(servers)]:
                return servers
    raise StartupError(
        f'{path} must hold {{"mcpServers": {{"<name>": {{...}}}}}}, or "servers" in its place.'
    )


def _known(fields: dict[str, Any], names: list[str], place: str) -> dict[str, Any]:
    """Under the names as listed: `needs_approval` must not leave a tool open."""
    spellings, known = {name.lower(): name for name in names}, {}
    for given, value in fields.items():
        plain = re.sub(r"[\s_-]", "", given).lower()
        name = spellings.get(SYNONYMS.get(plain, plain))
        if name is None:
            guards = get_close_matches(plain, spellings.keys() & GUARDS, 1, 0.75)
            if guards or re.search("approv|confirm", plain):  # ignoring it would leave tools open
                meant = spellings[guards[0]] if guards else "needsApproval"
                raise StartupError(f"{place}: the field {given!r} is unknown. Write {meant}.")
            logger.warning("%s: the field %r is ignored", place, given)
        elif name in known:
            raise StartupError(f"{place}: {name!r} is given twice.")
        else:
            known[name] = value
    return known


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    names = [name for name, _ in pairs]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"{name!r} is given twice")
    return dict(pairs)
