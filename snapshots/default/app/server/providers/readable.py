"""A model call's request and reply in one form for every provider: the messages and parts of
OpenTelemetry's GenAI conventions."""

import re
from typing import Any

from pydantic_core import to_json

from ..window.messages import Block, Json, as_object
from .contract import Answer, Framing, Wire, text_of
from .exchange import streams
from .wires import WIRES

INSTRUCTIONS = ("system", "instructions", "systemInstruction", "system_instruction")
FILE = re.compile(rb"\[bytes of (file_\w+)\]")
SCHEMA = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema")


def format_of(url: str, body: Json) -> tuple[Wire, Framing]:
    """For a request that a step has."""
    wire = next(wire for wire in WIRES if wire.path.search(url) and wire.takes(body))
    return wire, wire.framing(streams(url, body))


def messages(wire: Wire, body: Json) -> list[Json]:
    """Instructions come first, wherever the format has them."""
    found = []
    for given in filter(None, map(body.get, INSTRUCTIONS)):
        text = text_of(given.get("parts") if isinstance(given, dict) else given)
        found.append({"role": "system", "parts": [{"type": "text", "content": text}]})
    for message in wire.read(body):
        parts = [_part(block) for block in message.blocks if block.kind != "signature"]
        are_results = {part["type"] for part in parts} == {"tool_call_response"}
        found.append({"role": "tool" if are_results else message.role, "parts": parts})
    return found


def tools(body: Json) -> list[Json]:
    found = []
    for entry in body.get("tools") or (body.get("toolConfig") or {}).get("tools") or ():
        declared = entry.get("functionDeclarations") or entry.get("function_declarations")
        for tool in declared or [entry.get("function") or entry.get("toolSpec") or entry]:
            name = tool.get("name") or tool.get("type") or next(iter(tool), "")
            schema: Json = next(
                filter(None, map(tool.get, (*SCHEMA, "parameters_json_schema"))), {}
            )
            described = {"name": name, "description": tool.get("description") or ""}
            if name != "cachePoint":
                found.append(described | {"parameters": schema.get("json", schema)})
    return found


def reply(wire: Wire, events: list[Json]) -> Json:
    answer = Answer()
    for event in events:
        wire.observe(event, answer)
    said = {"reasoning": "".join(answer.thoughts), "text": "".join(answer.said)}
    parts: list[Json] = [{"type": kind, "content": text} for kind, text in said.items() if text]
    parts += [_call(call.id, call.tool, call.arguments) for call in answer.calls.values()]
    finish = "tool_call" if answer.calls else answer.finish or "stop"
    return {"role": "assistant", "parts": parts, "finish_reason": finish}


def events(framing: Framing, data: bytes) -> list[Json]:
    return [event for _, event in framing.split(bytearray(data), True) if event]


def _part(block: Block) -> Json:
    if block.kind == "text":
        return {"type": "text", "content": block.text}
    if block.kind == "thought":
        return {"type": "reasoning", "content": block.text}
    if block.kind == "call":
        return _call(block.id, block.tool, block.text)
    if block.kind == "result":
        return {"type": "tool_call_response", "id": block.id, "response": block.text}
    if file := FILE.search(to_json(block.raw)):
        return {"type": "file", "file_id": file[1].decode()}
    return {"type": "other", "content": block.raw}


def _call(call_id: str, tool: str, arguments: str) -> Json:
    parsed: Any = as_object(arguments or "{}")
    given = arguments if parsed is None else parsed
    return {"type": "tool_call", "id": call_id, "name": tool, "arguments": given}
