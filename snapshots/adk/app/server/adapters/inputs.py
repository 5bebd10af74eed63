"""Makes the input of a graph or workflow that takes no messages, from `input` or the prompt."""

import dataclasses
import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, NotRequired, Required, get_args, get_origin, get_type_hints

from pydantic import BaseModel, Field, PydanticUserError, TypeAdapter, ValidationError, create_model

from ..core.errors import ApiError
from ..core.events import Prompt

MOST_PROBLEMS = 5


class Form:
    """One type of input."""

    def __init__(self, kind: Any, needed: Collection[str] = ()) -> None:
        """`needed` are the fields that code reads, for a type that requires none."""
        self._is_dict = is_typed_dict(kind) or getattr(kind, "__base__", None) is _Fields
        self._adapter = TypeAdapter(fields_of(kind) if is_typed_dict(kind) else kind)
        self.schema: dict[str, Any] = {"type": "object"}
        with suppress(PydanticUserError):  # a model may hold objects that JSON cannot describe
            self.schema = self._adapter.json_schema()
        own = self.schema.get("$defs", {}).get(self.schema.get("$ref", "").rpartition("/")[2])
        own = own or self.schema
        self._fields: dict[str, Any] = own.get("properties", {})
        self._is_open = not self._fields or bool(own.get("additionalProperties"))
        self.is_text = not own or _is_text(own)
        first = own.get("required") or [name for name in self._fields if name in needed]
        first = first or [*self._fields]
        self._text_field = (
            first[0] if len(first) == 1 and _is_text(self._fields[first[0]]) else None
        )

    def data(self, prompt: Prompt) -> Any:
        """As JSON values. A client that can send only text may write the JSON in its prompt."""
        if prompt.input is not None:
            return prompt.input
        if self.is_text or self._text_field:
            return {self._text_field: prompt.text} if self._text_field else prompt.text
        try:
            return json.loads(prompt.typed)
        except (ValueError, RecursionError):
            raise self._refusal("This agent takes no text.") from None

    def value(self, prompt: Prompt) -> Any:
        data = self.data(prompt)
        problems = [] if self._is_open or not isinstance(data, dict) else [*data]
        problems = [f"{name[:50]}: no such field" for name in problems if name not in self._fields]
        try:
            value = self._adapter.validate_json(json.dumps(data))
        except ValidationError as error:
            for each in error.errors():
                problems.append(f"{'.'.join(map(str, each['loc'])) or 'input'}: {each['msg']}")
        if problems:
            raise self._refusal(f"The input does not fit. {'; '.join(problems[:MOST_PROBLEMS])}.")
        if not self._is_dict:
            return value
        fields = type(value).model_fields
        return {
            fields[name].alias: getattr(value, name)
            for name in fields
            if name in value.model_fields_set
        }

    def _refusal(self, problem: str) -> ApiError:
        remedy = f"Send a `prompt` that is JSON for this schema: {json.dumps(self.schema)}"
        if self.is_text:
            remedy = "Send text, as `prompt`."
        elif self._fields or self.schema.get("type") == "object":
            remedy = f"Send `input`, an object with its fields: {', '.join(self._fields) or 'any'}."
        return ApiError("invalid_request", f"{problem} {remedy}")


def first_fitting(forms: Sequence[Form], prompt: Prompt) -> Any:
    """For something that takes several types. Text goes to one that takes text."""
    refusals = []
    for form in sorted(forms, key=lambda form: form.is_text == (prompt.input is not None)):
        try:
            return form.value(prompt)
        except ApiError as refusal:
            refusals.append(refusal)
    raise refusals[0]


class _Fields(BaseModel):
    """Stands for a dict, so that only the fields that were given are passed on."""


def fields_of(kind: Any, only: Collection[str] | None = None, partial: bool = False) -> Any:
    """A TypedDict's or a dataclass's. Pydantic refuses typing's TypedDict on Python 3.11."""
    required = set(getattr(kind, "__required_keys__", ()))
    for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
        if field.default is field.default_factory:  # both are missing
            required.add(field.name)
    fields: dict[str, Any] = {}
    for name, hint in get_type_hints(kind, include_extras=True).items():
        is_required = name in required
        if get_origin(hint) in (Required, NotRequired):
            is_required, hint = get_origin(hint) is Required, get_args(hint)[0]
        if only is None or name in only:
            about = Field(alias=name) if is_required and not partial else Field(None, alias=name)
            fields[f"field_{len(fields)}"] = hint if is_checkable(hint) else Any, about
    return create_model(kind.__name__, __base__=_Fields, **fields)


def is_typed_dict(kind: Any) -> bool:
    return hasattr(kind, "__required_keys__")


def is_checkable(kind: Any) -> bool:
    with suppress(PydanticUserError):
        TypeAdapter(kind).json_schema()
        return True
    return False


def _is_text(schema: dict[str, Any]) -> bool:
    return any(each.get("type") == "string" for each in schema.get("anyOf", [schema]))
