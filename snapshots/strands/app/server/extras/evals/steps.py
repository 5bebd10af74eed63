"""A turn's steps in a case's form, whether they were stored or have just been played."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from ...providers import readable
from ...sessions.formats import Record
from .case import Call, Json, ModelStep, ToolStep

RESULT = '"$result"'
FORMATS = (
    *("response_format", "text.format", "output_format", "output_config.format", "outputConfig"),
    *("generationConfig.responseSchema", "generationConfig.responseJsonSchema"),
)
CHOICES = ("tool_choice", "toolConfig.toolChoice", "toolConfig.functionCallingConfig")


def model_step(
    name: str, is_helper: bool, url: str, request: Json, reply: Json | None
) -> ModelStep:
    """`reply` is in the form of `readable`. Ids and reasoning are left out."""
    messages = readable.messages(readable.format_of(url, request)[0], request)
    system = [part for each in messages if each["role"] == "system" for part in each["parts"]]
    parts = reply["parts"] if reply else []
    return ModelStep(
        agent=name,
        helper=is_helper,
        instructions="\n".join(part["content"] for part in system if part["type"] == "text"),
        tools={tool.pop("name"): tool for tool in readable.tools(request)},
        format={path: it for path in (*FORMATS, *CHOICES) if (it := _at(request, path))},
        sent=[*_sent(each for each in messages if each["role"] != "system")],
        says="".join(part["content"] for part in parts if part["type"] == "text"),
        calls=[_call(part) for part in parts if part["type"] == "tool_call"],
    )


def tool_step(name: str, arguments: Any, result: str | None, outcome: Json | None) -> ToolStep:
    step = ToolStep(tool=name, arguments=arguments or {}, result=result or "")
    kept = {key: value for key, value in (outcome or {}).items() if key != "unkept"}
    if not any(kept.get("writes", ())):
        kept.pop("writes", None)
    if not kept.get("effects"):
        kept.pop("effects", None)
    if kept:
        step.restores = _dump(kept)
    return step


def sealed(step: ToolStep) -> None:
    """Ties `restores` to `result`, so that a result which is edited by hand is the one given."""
    if not step.restores or "asks" in (kept := json.loads(step.restores)):
        return
    own = {name: kept.pop(name) for name in ("result", "raised") if name in kept}
    text = _dump(own)
    if step.result and (whole := _dump(step.result)) in text:
        with suppress(ValueError):  # the quotes were within a longer text
            step.restores = _dump(json.loads(text.replace(whole, RESULT)) | kept)
            return
    step.restores = _dump(own | kept | {"of": digest(step.result)})


def outcome_of(step: ToolStep) -> Json:
    """For `StepLog.outcome_for`."""
    kept: Json = json.loads(step.restores.replace(RESULT, _dump(step.result)) or "{}")
    is_edited = kept.pop("of", None) not in (None, digest(step.result))
    if is_edited or not kept.keys() & {"result", "raised", "asks"}:
        writes = {name: kept[name] for name in ("writes", "effects") if name in kept}
        return writes | {"text": step.result, "is_error": False}
    return kept


def waits_for(record: Record) -> list[str]:
    return sorted(call.tool for call in (*record.approvals.values(), *record.client_calls))


def nested(steps: Iterable[tuple[str, str | None, ModelStep | ToolStep]]) -> list[Any]:
    """From each step's id and parent."""
    top: list[ModelStep | ToolStep] = []
    inside: dict[str | None, list[ModelStep | ToolStep]] = {}
    for step_id, parent, step in steps:
        inside.get(parent, top).append(step)
        if isinstance(step, ToolStep):
            inside[step_id] = step.steps
    return top


def _sent(messages: Iterable[Json]) -> Iterator[Json]:
    for message in messages:
        for part in message["parts"]:
            if part["type"] == "text" and part["content"]:
                yield {message["role"]: part["content"]}
            elif part["type"] == "tool_call":
                yield {"call": f"{part['name']} {_dump(part['arguments'], sort_keys=True)}"}
            elif part["type"] == "tool_call_response":
                yield {"result": part["response"]}
            elif part["type"] == "file":
                yield {"file": part["file_id"]}


def _call(part: Json) -> Call:
    given = part["arguments"]
    return Call(tool=part["name"], arguments=given if isinstance(given, dict) else {"raw": given})


def _at(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return None if value in ("auto", {"type": "auto"}, {"auto": {}}, {"type": "text"}) else value


def _dump(value: Any, sort_keys: bool = False) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=sort_keys)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
