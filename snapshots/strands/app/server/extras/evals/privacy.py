"""Keeps keys, tokens and users' names out of a case."""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from typing import Any

from ...providers.masking import MASK, SHORTEST, secrets_in
from .case import Case, CaseTurn, Json, tool_steps
from .steps import digest

USER, SESSION = "[user]", "[session]"
NAMES = ("tool", "agent", "base64", "media_type", "role", "waits_for")
TYPES = ("$class", "$ext", "$message", "$send")
PERSON = re.compile(r"((user|first|last|full|display)[\W_]?name|user[\W_]?id|/user|e-?mail)$", re.I)
SHORTEST_ID = 8
"""A shorter one may be an ordinary word."""


def without(names: Mapping[str, str], value: Any, is_data: bool = False) -> Any:
    """JSON with a stand-in for each of these names, wherever it is a word of its own.

    In a context and in what a tool wrote, the fields are the owner's data, so they may hold one too.
    """
    spelt = {form: names[name] for name in names for form in (name, json.dumps(name)[1:-1])}
    either = "|".join(map(re.escape, sorted(spelt, key=len, reverse=True)))
    pattern = re.compile(rf"(?:(?<![^\W_])|(?<=\\[nt]))(?:{either})(?![^\W_])")

    def walk(value: Any, key: Any, is_data: bool) -> Any:
        def stand_in(found: re.Match[str]) -> str:
            beside = value[found.start() - 1 : found.start()] + value[found.end() :][:1]
            is_chance = "_" in beside and not is_data and len(found[0]) < SHORTEST_ID
            return found[0] if is_chance else spelt[found[0]]

        if key in TYPES or (key in NAMES and not is_data):
            return value
        if isinstance(value, dict) and value.get("$encoding") == "msgpack":
            new = walk(old := _opened(value), "", True)
            return value if new == old else value | {"data": b64encode(_packed(new)).decode()}
        if isinstance(value, dict):
            return {
                walk(name, "", True) if is_data else name: walk(
                    each, name, is_data or name == "context"
                )
                for name, each in value.items()
            }
        if isinstance(value, list):
            return [walk(each, key, is_data) for each in value]
        if key == "restores" and value and isinstance(value, str) and not is_data:
            new = walk(old := json.loads(value), "", True)
            return value if new == old else json.dumps(new, ensure_ascii=False)
        return pattern.sub(stand_in, value) if isinstance(value, str) else value

    return walk(value, "", is_data) if names else value


def people_in(value: Any, path: str = "") -> Iterator[str]:
    """The fields of a context that say who the user is."""
    if isinstance(value, dict):
        for name, each in value.items():
            yield from people_in(each, f"{path}/{name}")
    elif isinstance(value, str) and len(value) > 2 and PERSON.search(path):
        yield value


def without_secrets(case: Case, keys: Iterable[str] = (), harmless: str = "") -> Case:
    """Each is masked wherever it is repeated, unless the text `harmless` has it."""
    found = {*keys, *(it for turn in case.turns for it in secrets_in([*_data(turn)]))}
    masks = {it: MASK for it in found if it not in harmless}
    if not masks:
        return case
    long = {it: MASK for it in masks if len(it) >= SHORTEST}
    turns = without(long, [turn.model_dump(mode="json") for turn in case.turns])
    masked = case.model_copy(update={"turns": [CaseTurn.model_validate(it) for it in turns]})
    short = {it: MASK for it in masks if it not in long and it not in keys}
    for old, new in zip(case.turns, masked.turns, strict=True):
        new.context = without(short, new.context, is_data=True)
        for was, now in zip(tool_steps(old.steps), tool_steps(new.steps), strict=True):
            restores = without(short, {"restores": now.restores})["restores"]
            now.restores = restores.replace(digest(was.result), digest(now.result))
    return masked


def _data(turn: CaseTurn) -> Iterator[Any]:
    yield from (turn.context, turn.input, *(call.arguments for call in turn.calls))
    for step in tool_steps(turn.steps):
        yield from (step.arguments, step.result)
        yield json.loads(step.restores or "{}", object_hook=_opened)


def _opened(value: Json) -> Any:
    """LangGraph encodes an object, such as a tool's Command, which would only hide its text."""
    return _unpacked(b64decode(value["data"])) if value.get("$encoding") == "msgpack" else value


def _unpacked(data: bytes) -> Any:
    def as_fields(code: int, inner: bytes) -> Json:
        if not isinstance(parts := _unpacked(inner), list):
            return {"$ext": [code], "of": parts}
        return {"$ext": [code, *parts[:2]], "of": parts[2:]}  # a module and a class come first

    msgpack = import_module("ormsgpack")
    return msgpack.unpackb(data, ext_hook=as_fields, option=msgpack.OPT_NON_STR_KEYS)


def _packed(value: Any) -> bytes:
    def closed(value: Any) -> Any:
        if isinstance(value, dict) and "$ext" in value:
            (code, *kind), rest = value["$ext"], value["of"]
            return msgpack.Ext(code, _packed(kind + rest if kind else rest))
        if isinstance(value, dict):
            return {name: closed(each) for name, each in value.items()}
        return [*map(closed, value)] if isinstance(value, list) else value

    msgpack = import_module("ormsgpack")
    return bytes(msgpack.packb(closed(value), option=msgpack.OPT_NON_STR_KEYS))
