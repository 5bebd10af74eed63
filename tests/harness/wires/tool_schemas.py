"""The tool schemas for which each provider refuses a whole request, from public bug reports."""

import json
import re
from functools import cache

from jsonschema import Draft202012Validator

COMBINATORS = {"anyOf", "oneOf", "allOf"}
GEMINI_TYPES = {"STRING", "NUMBER", "INTEGER", "BOOLEAN", "ARRAY", "OBJECT", "NULL"}
GEMINI_FIELDS = {
    *("type", "format", "title", "description", "nullable", "enum", "default", "example"),
    *("items", "minitems", "maxitems", "anyof", "minimum", "maximum", "minlength", "maxlength"),
    *("properties", "required", "minproperties", "maxproperties", "propertyordering", "pattern"),
}


def problems(body):
    tools = body.get("tools") or body.get("toolConfig", {}).get("tools") or []
    return _problems(json.dumps(tools))


@cache
def _problems(tools):
    return [problem for tool in json.loads(tools) for problem in _of_tool(tool)]


def _of_tool(tool):
    function = tool.get("function", tool)
    if function.get("parameters"):
        for problem in _openai(function["parameters"]):
            yield f"Invalid schema for function '{function.get('name')}': {problem}."
    if "input_schema" in tool:
        yield from _claude(tool["input_schema"])
    if "inputSchema" in tool.get("toolSpec", ()):
        yield from _claude(tool["toolSpec"]["inputSchema"]["json"])
    for each in tool.get("functionDeclarations") or tool.get("function_declarations") or ():
        if each.get("parameters"):
            yield from _gemini(each["parameters"], f"{each['name']}.parameters")
        schema = each.get("parametersJsonSchema") or each.get("parameters_json_schema")
        for node in _nodes(schema):
            if "$ref" in node and not _is_defined(node["$ref"], schema):
                yield f"reference to undefined schema in {each['name']}"


def _nodes(schema):
    if isinstance(schema, dict):
        yield schema
        for key, value in schema.items():
            if key in ("properties", "$defs", "definitions") and isinstance(value, dict):
                value = list(value.values())
            elif key not in ("items", "prefixItems", "additionalProperties", *COMBINATORS):
                continue
            for child in value if isinstance(value, list) else [value]:
                yield from _nodes(child)


def _is_defined(reference, root):
    name = reference.removeprefix("#/$defs/")
    return reference == "#" or name in root.get("$defs", {})


def _invalid(schema):
    meta = Draft202012Validator(Draft202012Validator.META_SCHEMA)
    return [error.message for error in meta.iter_errors(schema)]


def _openai(schema):
    yield from _invalid(schema)
    if schema.get("type") != "object" or schema.keys() & {*COMBINATORS, "enum", "not"}:
        yield (
            "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' "
            "at the top level"
        )
    for node in _nodes(schema):
        kinds = node.get("type") if isinstance(node.get("type"), list) else [node.get("type")]
        if "array" in kinds and "items" not in node:
            yield "array schema missing items"
        if re.search(r"\(\?<?[=!]", str(node.get("pattern"))):
            yield "regex lookaround is not supported"


def _claude(schema):
    if _invalid(schema):
        yield "input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12"
    elif schema.get("type") != "object":
        yield "input_schema.type: Input should be 'object'"
    elif schema.keys() & COMBINATORS:
        yield "input_schema does not support oneOf, allOf, or anyOf at the top level"
    elif not all(re.fullmatch("[a-zA-Z0-9_.-]{1,64}", key) for key in schema.get("properties", ())):
        yield "input_schema.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'"


def _gemini(schema, where):
    """`parameters` is a protocol buffer that has only a part of JSON Schema."""
    fields = {key.replace("_", "").lower(): value for key, value in schema.items()}
    for name in sorted(fields.keys() - GEMINI_FIELDS):
        yield f"Invalid JSON payload received. Unknown name \"{name}\" at '{where}'"
    kind, properties = str(fields.get("type")).upper(), fields.get("properties") or {}
    if kind not in GEMINI_TYPES and ("type" in fields or not fields.get("anyof")):
        yield f"Invalid value at '{where}.type'"
    if kind == "ARRAY" and not fields.get("items"):
        yield f"{where}.items: missing field."
    if properties and kind != "OBJECT":
        yield f"{where}.properties: only allowed for OBJECT type"
    if set(fields.get("required") or ()) - properties.keys():
        yield f"{where}.required: property is not defined"
    if not all(value and isinstance(value, str) for value in fields.get("enum") or ()):
        yield f"{where}.enum: cannot be empty, and must be TYPE_STRING"
    for name, child in properties.items():
        yield from _gemini(child, f"{where}.properties[{name}]")
    for child in filter(None, [fields.get("items"), *(fields.get("anyof") or ())]):
        yield from _gemini(child, f"{where}.items")
