"""Gives an answer the form that its request asks for."""

import json
import re
from contextlib import suppress
from typing import Any

from .conversation import Call, Message, Question
from .schemas import example

# ADK, Strands and LiteLLM offer these for the answer, and leave the choice to the model.
OUTPUT_TOOL = re.compile(r"^(set_model_response|json_tool_call) |StructuredOutputTool")
# LangChain demands any tool, and names the answer's after its class or schema.
CLASS_NAME = re.compile(r"[A-Z]|response_format")


def answer(question: Question, text: str) -> Message:
    """`text` as it is, or in the strings of a made-up value. JSON is taken to fit already."""
    form = question.form
    if tool := _output_tool(question):
        schema = form.tools[tool].schema or {}
        return Message("assistant", calls=[Call(tool, _value(schema | {"type": "object"}, text))])
    if form.schema is None:
        return Message("assistant", text)
    value = _value(form.schema or {"properties": {"answer": {}}}, text)
    return Message("assistant", str(value) if form.is_bare else json.dumps(value))


def _value(schema: dict[str, Any], text: str) -> Any:
    with suppress(ValueError):
        if isinstance(given := json.loads(text), dict | list):
            return given
    return example(schema, text)


def _output_tool(question: Question) -> str | None:
    """Never one of the owner's real tools, unless the request leaves no other way."""
    form, tools = question.form, question.form.tools
    offered = [name for name in tools if OUTPUT_TOOL.search(f"{name} {tools[name].description}")]
    if form.forced is not None:
        forced = [name for name in tools if name in (form.forced or tools)]
        classes = [name for name in forced[-1:] if CLASS_NAME.match(name)]
        offered = forced if len(forced) == 1 else [n for n in offered if n in forced] or classes
    *_, last = question.messages
    calls = (call for message in question.messages for call in message.calls)
    answered = [call.tool for call in calls if call.id == last.call_id][-1:]
    return next((name for name in offered if name not in answered), None)  # or it would never end
