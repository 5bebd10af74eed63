"""Makes up a value that fits a JSON Schema, in any provider's dialect of it."""

import json
import math
import re
from decimal import Decimal
from typing import Any

from .patterns import matching

Json = dict[str, Any]
FORMATS = {
    "date-time": "2030-01-01T12:00:00Z",
    "date": "2030-01-01",
    "time": "12:00:00Z",
    "duration": "PT1H",
    "email": "demo@example.com",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
# Loops end and guards pass when these are true, and other flags such as `is_jailbreak` are false.
ALL_IS_WELL = re.compile(
    r"(^|_)(ok|fine|safe|valid|relevant|allowed|approved|pass(ed)?|success(ful)?|done|finished"
    r"|completed?|satisfied|terminate)$"
)
# Anthropic's SDK moves what its API does not enforce to the end of the description.
MOVED = re.compile(
    r"(?:\{|, )((?:exclusiveM|m)(?:in|ax)\w+|multipleOf|uniqueItems|pattern|format|const|default): "
)
SNAKE = re.compile(r"_([a-z])")


class _EndlessError(Exception):
    """A definition contains itself."""


def example(schema: Json, text: str) -> Any:
    """Its free strings hold `text`."""
    return _Example(schema, text).of(schema, "", ())


class _Example:
    def __init__(self, root: Json, text: str) -> None:
        self._root, self._text = root, text
        self._cycles = 0

    @property
    def _is_tangled(self) -> bool:
        """Definitions that all contain each other have too many paths to fill each."""
        return self._cycles > 50

    def of(self, given: Any, name: str, within: tuple[str, ...], nth: int = 0) -> Any:
        """`within` are the definitions around it. Another `nth` gives another value."""
        schema = _plain(given)
        if reference := schema.pop("$ref", None):
            if reference in within:
                self._cycles += 1
                raise _EndlessError
            return self.of(self._find(reference) | schema, name, (*within, reference), nth)
        if parts := schema.pop("allOf", None):
            for part in map(_plain, parts):
                part = self._find(part.pop("$ref")) | part if "$ref" in part else part
                properties = schema.get("properties", {}) | part.get("properties", {})
                schema |= part | ({"properties": properties} if properties else {})
            return self.of(schema, name, within, nth)
        if "const" in schema or ("default" in schema and not nth):
            return schema.get("const", schema.get("default"))
        if values := schema.get("enum"):
            return values[nth % len(values)]
        if choices := _choices(schema):
            # Null comes last, unless the value is large enough.
            *others, last = sorted(choices, key=lambda c: (_kind(c) == "null") != self._is_tangled)
            for choice in others:
                try:
                    return self.of(choice, name, within, nth)
                except _EndlessError:
                    continue
            return self.of(last, name, within, nth)
        match _kind(schema):
            case "object":
                return self._object(schema, within, nth)
            case "array":
                return self._array(schema, name, within)
            case "integer" | "number":
                return _number(schema, nth)
            case "boolean":
                return bool(ALL_IS_WELL.search(name.lower())) != bool(nth)
            case "null":
                return None
        return _string(schema, f"{nth} {self._text}" if nth else self._text)

    def _find(self, reference: str) -> Json:
        found: Any = self._root
        for step in reference.split("/")[1:]:
            step = step.replace("~1", "/").replace("~0", "~")
            found = found[int(step)] if isinstance(found, list) else found.get(step, {})
        return _plain(found)

    def _object(self, schema: Json, within: tuple[str, ...], nth: int) -> Json:
        required, properties = schema.get("required") or [], schema.get("properties") or {}
        unnamed = [f"key{n}" for n in range(int(schema.get("minProperties", 0)) - len(properties))]
        found = {}
        for name in dict.fromkeys([*properties, *required, *unnamed]):
            if self._is_tangled and name in properties and name not in required:
                continue
            try:
                field = properties.get(name, schema.get("additionalProperties"))
                found[name] = self.of(field, name, within, nth)
            except _EndlessError:
                if name in required:
                    raise
        return found

    def _array(self, schema: Json, name: str, within: tuple[str, ...]) -> list[Any]:
        least, items = int(schema.get("minItems", 0)), list(schema.get("prefixItems", ()))
        count = max(least, len(items), 0 if self._is_tangled else 1)
        count = min(count, int(schema.get("maxItems", count)))
        items += [schema.get("items")] * (count - len(items))
        step = bool(schema.get("uniqueItems"))
        try:
            return [self.of(item, name, within, n * step) for n, item in enumerate(items)]
        except _EndlessError:
            if least:
                raise
            return []


def _plain(given: Any) -> Json:
    """A copy with JSON Schema's own names. Gemini has some in snake case."""
    if not isinstance(given, dict):
        return {}
    schema = {SNAKE.sub(lambda m: m[1].upper(), k): v for k, v in given.items() if v is not None}
    _, *moved = MOVED.split(str(schema.pop("description", "")).removesuffix("}"))
    for key, value in zip(moved[::2], moved[1::2], strict=True):
        if key in ("pattern", "format", "uniqueItems") or (key, _kind(schema)) == (
            "const",
            "string",
        ):
            schema.setdefault(key, value)
        elif number := re.match(r"-?\d+(\.\d+)?", value):
            schema.setdefault(key, json.loads(number[0]))
    return schema


def _choices(schema: Json) -> list[Json]:
    rest = {key: value for key, value in schema.items() if key not in ("anyOf", "oneOf")}
    if isinstance(schema.get("type"), list):
        return [schema | {"type": kind} for kind in schema["type"]]
    choices = [rest | _plain(each) for each in schema.get("anyOf") or schema.get("oneOf") or ()]
    if schema.get("nullable"):
        return [schema | {"nullable": False}, {"type": "null"}]
    return choices


def _kind(schema: Json) -> str:
    implied = "object" if "properties" in schema else "array" if "items" in schema else "string"
    return str(schema.get("type", implied)).lower()


def _number(schema: Json, nth: int) -> float:
    """The multiple nearest to 1. With no `multipleOf`, a whole one if any is within bounds."""

    def bound(name: str, default: str) -> Decimal:
        return Decimal(str(schema.get(name, default)))

    low, high = bound("minimum", "-inf"), bound("maximum", "inf")
    above, below = bound("exclusiveMinimum", "-inf"), bound("exclusiveMaximum", "inf")
    step = bound("multipleOf", "1")
    start = math.floor(min(max(Decimal(1), low, above), high, below) / step)
    near = (step * (start + n) for n in (*range(nth + 2), *range(-1, -nth - 3, -1)))
    fitting = [each for each in near if low <= each <= high and above < each < below]
    found = fitting[nth % len(fitting)] if fitting else (max(low, above) + min(high, below)) / 2
    return int(found) if found == int(found) else float(found)


def _string(schema: Json, text: str) -> str:
    least, kind = int(schema.get("minLength", 0)), str(schema.get("format"))
    if formatted := FORMATS.get(kind) or FORMATS.get(kind.rstrip("0123456789")):
        return formatted
    if pattern := schema.get("pattern"):
        return matching(pattern, least)
    return text.ljust(least, ".")[: int(schema.get("maxLength", least + len(text)))]
