"""Keeps keys and files' bytes out of a copy of a step that is stored or exported."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ..window.messages import Media

MASK = "[masked]"
SHORTEST = 12
"""A shorter key is masked only in its own field, since ordinary text may have it by chance."""
VARIABLE = re.compile(r"(KEY|SECRET|TOKEN|PASSWORD)$|BEARER_TOKEN")
FIELDS = "authorization|authorization_token|authentication|api_key|apiKey|headers|extra_headers"
KEY_FIELD = re.compile(FIELDS)
HAS_KEY_FIELD = re.compile(f'"(?:{FIELDS})":'.encode())
SCHEMAS = ("properties", "$defs", "definitions")
SECRET = re.compile(
    r"(token|secret|passw(or)?d|credential|cookie|authorization|\bauth|jwt|bearer"
    r"|(api|access|private|secret)[\W_]?key)s?$",
    re.I,
)
WORD = re.compile(r"(?i:(bearer|basic) )?(\S{4,})")


def keys_in_environment() -> set[str]:
    return {value for name, value in os.environ.items() if VARIABLE.search(name)}


def secrets_in(value: Any, is_secret: bool = False) -> Iterator[str]:
    """The texts under a field that is named like one, at any depth, and in JSON within a text."""
    if isinstance(value, dict):
        for name, each in [*value.items()]:
            if not str(name).startswith("$"):  # the type of a stored value
                yield from secrets_in(each, is_secret or bool(SECRET.search(str(name))))
    elif isinstance(value, list):
        for each in value:
            yield from secrets_in(each, is_secret)
    elif isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            yield from secrets_in(json.loads(value), is_secret)
    elif isinstance(value, str) and (found := WORD.fullmatch(value)):
        is_header = found[1] and len(found[2]) >= SHORTEST and not found[2].isalpha()
        if is_secret or is_header:
            yield found[2]


class Mask:
    def __init__(self, *keys: str | None) -> None:
        self._keys = {key.encode(errors="replace") for key in keys if key and len(key) >= SHORTEST}

    def options(self, value: Any, name: str = "", is_key: bool = False) -> Any:
        """A request's options may hold the credentials of a tool that the provider runs. Those are
        then masked in `text` too, as a reply may quote them."""
        is_key = is_key or bool(KEY_FIELD.fullmatch(name))
        if isinstance(value, dict) and name not in SCHEMAS:
            return {field: self.options(each, field, is_key) for field, each in value.items()}
        if isinstance(value, list):
            return [self.options(each, name, is_key) for each in value]
        if is_key and isinstance(value, str):
            self._keys = self._keys | Mask(value.rpartition(" ")[2])._keys
            return MASK
        return value

    def text(self, data: bytes) -> bytes:
        for key in self._keys:
            data = data.replace(key, MASK.encode())
        return data


def without_files(value: Any, files: Mapping[str, Media]) -> Any:
    """Each file's id stands in for its base64."""
    if isinstance(value, dict):
        return {name: without_files(each, files) for name, each in value.items()}
    if isinstance(value, list):
        return [without_files(each, files) for each in value]
    if isinstance(value, str):
        for name, file in files.items():
            if file.data and value.endswith(file.data):
                return f"{value.removesuffix(file.data)}[bytes of {name}]"
    return value
