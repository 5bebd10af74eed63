"""ADK's events as JSON, and back."""

from typing import Any

from google.adk.events import Event
from google.genai.types import Content, Part
from pydantic_core import to_jsonable_python

from ..tool_calls import DENIED, result_text
from .pauses import CONFIRMATION, is_of_step

Stored = dict[str, Any]
NOT_STORED: dict[str, Any] = {
    "actions": {"state_delta"},  # already applied to the state
    "custom_metadata": {"openai_response"},  # a second copy of the reply
    "interaction_id": True,  # would make the provider add its own copy of the history
    "error_message": True,  # an exception's text
    "model_version": True,
    "output": True,  # see `dump`
}
NO_PART, NO_CONTENT = Part(), Content()


def load(event: Stored) -> Event:
    """Validating a content takes half of the time, and most are one text."""
    match event.get("content"):
        case {"role": str(role), "parts": [{"text": str(text), **more}], **rest} if not (
            more or rest
        ):
            parts = [NO_PART.model_copy(update={"text": text})]
            event = event | {
                "content": NO_CONTENT.model_copy(update={"role": role, "parts": parts})
            }
    return Event.model_validate(event)


def dump(event: Event) -> Stored:
    """`exclude_defaults` reaches into the owner's objects, so those become JSON first."""
    make_plain(event)
    fields = event.model_dump(mode="json", exclude_defaults=True, exclude=NOT_STORED)
    stored = {name: value for name, value in fields.items() if value not in ({}, None)}
    return stored if event.output is None else stored | {"output": plain(event.output)}


def make_plain(event: Event) -> None:
    """Most of ADK's model clients can send only JSON values, and the rest differ on how."""
    for result in event.get_function_responses():
        if result.response:
            result.response = {name: plain(value) for name, value in result.response.items()}
    for call in event.get_function_calls():
        call.args = plain(call.args)


def plain(value: Any) -> Any:
    return to_jsonable_python(
        value,
        by_alias=False,
        exclude_none=type(value).__module__.startswith("google."),  # dozens of unset fields
        bytes_mode="base64",
        inf_nan_mode="strings",
        fallback=str,
    )


def text_of(event: Event) -> str:
    parts = event.content.parts or [] if event.content else []
    return "".join(part.text for part in parts if part.text and not part.thought)


def result_shown(result: Any) -> str:
    """Without the object that ADK wants around a tool's text."""
    match result:
        case {"result": value} if len(result) == 1:
            result = value
        case {"error": str(message)} if message.startswith(DENIED):
            result = message
    return result_text(result)


def parts_in(event: Stored) -> list[Stored]:
    return list(event.get("content", {}).get("parts", ()))


def calls_in(event: Stored) -> list[Stored]:
    return [part["function_call"] for part in parts_in(event) if "function_call" in part]


def results_in(event: Stored) -> list[Stored]:
    return [part["function_response"] for part in parts_in(event) if "function_response" in part]


def edit_call(events: list[Stored], call_id: str, arguments: dict[str, Any]) -> None:
    """Put an approver's arguments in the call, and in ADK's request to confirm it."""
    for event in reversed(events):
        for call in calls_in(event):
            if call.get("id") == call_id:
                (call["args"]["payload"] if is_of_step(call_id) else call)["args"] = arguments
                return
            if call["name"] == CONFIRMATION:
                asked = call["args"]["originalFunctionCall"]
                if asked["id"] == call_id:
                    asked["args"] = arguments
