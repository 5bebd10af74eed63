"""Rewrites a tool's JSON Schema in the part of it that every provider and framework takes.

One schema that a provider refuses fails every turn. So only known keywords stay, and other rules
become words in the description. That may allow more arguments, but the server checks them itself.
"""

import json
import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]
DEPTHS = (12, 8, 6, 4, 3, 2, 1)
LONGEST_RULE = 2000
# In the order for `anyOf`: where LangChain keeps one branch for Gemini, it is the last.
KINDS = ("array", "object", "boolean", "integer", "number", "string", "null")
KIND_OF = {list: "array", dict: "object", bool: "boolean", int: "integer", float: "number"}
KIND_OF |= {str: "string", type(None): "null"}
SPELLINGS = {kind: kind for kind in KINDS} | {cls.__name__: kind for cls, kind in KIND_OF.items()}
BOUNDS = {
    "array": ("minItems", "maxItems"),
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
    "string": ("minLength", "maxLength"),
}
STRUCTURE = {"type", "nullable", "properties", "required", "additionalProperties", "items"}
LABELS = ("title", "description")
NOISE = {"$schema", "$id", "$anchor", "$comment", "$defs", "definitions", "discriminator"}


class _TooLargeError(Exception):
    pass


def portable(schema: Any) -> tuple[Schema, str]:
    """The parameters, and what is left to say in the tool's description. Raises ValueError."""
    for depth in DEPTHS:
        with suppress(_TooLargeError, RecursionError):
            return _Rewriter(schema).parameters(depth)
    raise ValueError("its schema is too large")


@dataclass(frozen=True)
class _Place:
    depth: int
    """How many more levels are spelt out."""
    inside: frozenset[str] = frozenset()
    """The references that led here."""

    def below(self) -> "_Place":
        return _Place(self.depth - 1, self.inside)


class _Rewriter:
    def __init__(self, root: Any) -> None:
        self._root = root
        # References are spelt out, since some clients drop `$defs`. That can grow without end.
        self._room = 300 + len(json.dumps(root)) // 8

    def parameters(self, depth: int) -> tuple[Schema, str]:
        schema, place = self._flat(self._root, _Place(depth, frozenset("#")))
        schema, place = self._folded(schema, place)
        if "object" not in (_named_kinds(schema) or ["object"]):
            raise ValueError("its arguments are not an object")
        # Bedrock's own models take no description here.
        node = self._typed(schema | {"type": "object", "title": None}, "object", place)
        words = node.pop("description", "")
        node.pop("default", None)
        return {"properties": {}} | node, words

    def _node(self, given: Any, place: _Place) -> Schema:
        self._room -= 1
        if self._room < 0:
            raise _TooLargeError
        schema, place = self._flat(given, place)
        if place.depth < 0:
            schema = {key: schema[key] for key in ("type", "nullable", *LABELS) if key in schema}
        elif "properties" in schema:
            schema, place = self._folded(schema, place)
        outside = {key: schema.pop(key) for key in (*LABELS, "default") if key in schema}
        if branches := _branches(schema):
            flat = [self._flat(branch, place) for branch in branches]
            node = _either([self._node(_both(schema, each), at) for each, at in flat])
        elif kinds := _kinds(schema):
            node = _either([self._typed(schema, kind, place) for kind in kinds])
        else:  # frameworks take a missing type for a string
            node = _described(_anything(), {k: v for k, v in schema.items() if k not in STRUCTURE})
        if schema.get("nullable") is True:
            node = _either([node, {"type": "null"}])
        return _described(node, outside)

    def _typed(self, schema: Schema, kind: str, place: _Place) -> Schema:
        node: Schema = {"type": kind}
        if kind == "null":
            return node
        rules = {key: value for key, value in schema.items() if key not in STRUCTURE}
        if kind == "object":
            node |= self._members(schema, place.below())
        if kind == "array":
            node["items"] = self._items(schema, place.below())
        texts = [value for value in _values(schema) if isinstance(value, str)]
        if kind == "string" and texts and all(texts):  # Gemini takes no number, and no empty text
            node["enum"] = list(dict.fromkeys(texts))
            rules = {key: value for key, value in rules.items() if key not in ("enum", "const")}
        for key in BOUNDS.get(kind, ()):
            if _is_bound(key, rules.get(key)):
                node[key] = rules.pop(key)
        return _described(node, rules)

    def _members(self, schema: Schema, place: _Place) -> Schema:
        required, given = _required(schema), _properties(schema)
        given |= {name: {} for name in required if name not in given}
        # LangChain takes a property named $ref for a reference.
        named = {name: each for name, each in given.items() if each is not False and name != "$ref"}
        node: Schema = {}
        if named:
            node["properties"] = {name: self._node(each, place) for name, each in named.items()}
        if required := [name for name in required if name in named]:
            node["required"] = required
        others = schema.get("additionalProperties")
        if "patternProperties" in schema or "$ref" in given:
            others = True
        if others and isinstance(others, dict):
            node["additionalProperties"] = self._node(others, place)
        elif others is not None or not named:
            node["additionalProperties"] = others is not False
        return node

    def _items(self, schema: Schema, place: _Place) -> Schema:
        given = [schema.get("prefixItems"), schema.get("items"), schema.get("additionalItems")]
        listed = [each for item in given for each in (item if isinstance(item, list) else [item])]
        node = _either([self._node(each, place) for each in listed if each] or [_anything()])
        branches = [each for each in node.get("anyOf", ()) if each["type"] != "null"]
        if branches and branches[-1]["type"] == "array":  # or LangChain sends Gemini no `items`
            node["items"] = _either([each["items"] for each in branches])
        return node

    def _flat(self, given: Any, place: _Place) -> tuple[Schema, _Place]:
        """With `$ref` and `allOf` merged in."""
        if not isinstance(given, dict):
            return {"type": given} if isinstance(given, str) else {}, place
        schema, inside = dict(given), place.inside
        self._room -= "$ref" in schema
        if self._room < 0:
            raise _TooLargeError
        parts = [(each, place) for each in _list(schema.pop("allOf", None))]
        if target := self._target(reference := schema.get("$ref")):
            del schema["$ref"]
            if reference in inside:
                words = f"Has the form of the enclosing {str(reference).rpartition('/')[2]}."
                target = {"type": target.get("type"), "description": words.replace("#", "object")}
            parts.append((target, _Place(place.depth, inside | {str(reference)})))
        for each, at in parts:
            part, at = self._flat(each, at)
            schema, inside = _both(schema, part), inside | at.inside
        return schema, _Place(place.depth, inside)

    def _target(self, reference: Any) -> Schema | None:
        """Only within the schema. No address is fetched."""
        with suppress(LookupError, TypeError, ValueError):
            if isinstance(reference, str) and reference.partition("/")[0] == "#":
                found = self._root
                for step in unquote(reference).split("/")[1:]:
                    step = step.replace("~1", "/").replace("~0", "~")
                    found = found[int(step) if isinstance(found, list) else step]
                return found if isinstance(found, dict) else None
        return None

    def _folded(self, schema: Schema, place: _Place) -> tuple[Schema, _Place]:
        """One object with the properties of all its alternatives, which become words."""
        schema = dict(schema)
        if not (branches := _branches(schema)):
            return schema, place
        forms = [self._folded(*self._flat(branch, place))[0] for branch in branches]
        choices: dict[str, list[Any]] = {}
        for form in forms:
            for name, each in _properties(form).items():
                choices.setdefault(name, []).append(each)
        own = _properties(schema)
        schema["properties"] = {name: {"anyOf": each} for name, each in choices.items()} | own
        always = set.intersection(*(set(_required(form)) for form in forms))
        schema["required"] = [*_required(schema), *sorted(always)]
        schema["Give one of these sets"] = [*map(_summary, forms)]
        return schema, place


def _summary(form: Schema) -> list[str]:
    """Its properties, with `?` after the optional ones and `=` before a fixed value."""
    required, words = _required(form), []
    for name, each in (dict.fromkeys(required) | _properties(form)).items():
        values = "|".join(map(str, _values(each))) if isinstance(each, dict) else ""
        words.append(name + ("" if name in required else "?") + (values and f"={values}"))
    return words


def _both(first: Schema, second: Schema) -> Schema:
    """A schema that allows at least what the two allow together."""
    merged, ours, theirs = second | first, _properties(first), _properties(second)
    if ours and theirs:
        shared = {name: {"allOf": [ours[name], theirs[name]]} for name in ours if name in theirs}
        merged["properties"] = theirs | ours | shared
    if required := [*_required(second), *_required(first)]:
        merged["required"] = required
    if narrower := [kind for kind in _named_kinds(first) if kind in _named_kinds(second)]:
        merged["type"] = narrower
    return merged


def _either(nodes: list[Schema]) -> Schema:
    branches: list[Schema] = []
    for node in nodes:
        words = {key: node[key] for key in LABELS if key in node}
        for each in [words | branch for branch in node.get("anyOf", ())] or [node]:
            last = branches[-1] if branches else {}
            if "enum" in each and "enum" in last and each | {"enum": 0} == last | {"enum": 0}:
                branches[-1] = each | {"enum": list(dict.fromkeys(last["enum"] + each["enum"]))}
            elif each not in branches:
                branches.append(each)
    branches.sort(key=lambda each: KINDS.index(each.get("type", "null")))
    if len(nodes) == 1 or len(branches) == 1:
        return nodes[0] if len(nodes) == 1 else branches[0]
    return {"anyOf": branches}


def _anything() -> Schema:
    plain = [{"type": kind} for kind in KINDS if kind not in ("array", "integer")]
    return {"anyOf": [{"type": "array", "items": {}}, *plain]}


def _described(node: Schema, rules: Schema) -> Schema:
    node, words = dict(node), []
    for key, value in rules.items():
        if key in LABELS:
            if isinstance(value, str) and key == "title":
                node[key] = value
        elif key == "default" and (isinstance(value, str | bool | None) or _is_number(value)):
            node[key] = value
        elif key not in NOISE and not key.startswith("x-"):
            words.append(f"{key}: {json.dumps(value, ensure_ascii=False)}"[:LONGEST_RULE])
    texts = [rules.get("description"), node.get("description"), words and f"({'; '.join(words)})"]
    if description := " ".join(dict.fromkeys(t for t in texts if t and isinstance(t, str))):
        node["description"] = description
    return node


def _branches(schema: Schema) -> list[Any]:
    """Takes them out of the schema."""
    for key in ("anyOf", "oneOf"):
        if branches := _list(schema.pop(key, None)):
            return branches
    return []


def _named_kinds(schema: Schema) -> list[str]:
    given = schema.get("type")
    names = [str(name).lower() for name in (given if isinstance(given, list) else [given])]
    return [SPELLINGS[name] for name in names] if set(names) <= SPELLINGS.keys() else []


def _kinds(schema: Schema) -> list[str]:
    """None if it may be of any."""
    implied = [KIND_OF[type(value)] for value in _values(schema)]
    implied += ["object"] * ("properties" in schema) + ["array"] * ("items" in schema)
    return list(dict.fromkeys(_named_kinds(schema) or implied))


def _values(schema: Schema) -> list[Any]:
    return [schema["const"]] if "const" in schema else _list(schema.get("enum"))


def _properties(schema: Schema) -> Schema:
    return dict(given) if isinstance(given := schema.get("properties"), dict) else {}


def _required(schema: Schema) -> list[str]:
    names = [name for name in _list(schema.get("required")) if isinstance(name, str)]
    for name, each in _properties(schema).items():
        if isinstance(each, dict) and each.get("required") is True:  # as in draft 3
            names.append(name)
    return list(dict.fromkeys(names))


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _is_bound(key: str, value: Any) -> bool:
    is_count = type(value) is int and value >= 0
    return _is_number(value) and (is_count or key in BOUNDS["number"])


def _is_number(value: Any) -> bool:
    """One that a 64-bit field holds."""
    return type(value) in (int, float) and abs(value) < 2**63 and math.isfinite(value)
