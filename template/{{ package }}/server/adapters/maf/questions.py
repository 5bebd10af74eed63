"""A workflow's `request_info` as a question, and a person's answer as the type that it wants."""

from typing import Any

from agent_framework import AgentResponse, Content, Message, WorkflowEvent
from pydantic import PydanticSchemaGenerationError, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from ...core.events import Decision
from ..tool_calls import result_text
from .events import texts

REVIEWS = ("AgentRequestInfoResponse", "MagenticPlanReviewResponse")
"""The orchestrations' answers that hold messages: feedback, or none to go on."""


class MisfitError(Exception):
    """The answer is not what the workflow asked for."""


def question(request: WorkflowEvent[Any]) -> Any:
    data: Any = request.data
    match type(data).__name__:
        case "HandoffAgentUserRequest" | "AgentExecutorResponse":
            data = data.agent_response
        case "MagenticPlanReviewRequest":
            data = data.plan
    return to_jsonable_python(data, fallback=_as_text)


def response(request: WorkflowEvent[Any], decision: Decision) -> Any:
    wanted: Any = request.response_type
    if not decision.approved and wanted is bool:
        return False
    given = decision.answer if decision.approved else decision.reason
    text = None if given is None else result_text(given)
    messages = [Message("user", [text])] if text else []
    if getattr(wanted, "__name__", "") in REVIEWS and (decision.approved or messages):
        return wanted(messages)
    if not decision.approved and decision.answer is None:
        raise MisfitError("it was declined")
    if wanted in (str, Content, Message, list[Message]):
        if not text:
            raise MisfitError("it needs a text")
        return {Message: messages[0], list[Message]: messages}.get(wanted, text)
    return _validated(wanted, decision.value)


def _validated(wanted: Any, value: Any) -> Any:
    try:
        adapter = TypeAdapter(wanted)
        if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
            return adapter.validate_json(value)
        return adapter.validate_python(value)
    except PydanticSchemaGenerationError:
        return value  # for the framework to convert
    except ValidationError as error:
        problems = (" ".join((*map(str, each["loc"]), each["msg"])) for each in error.errors())
        raise MisfitError("; ".join(problems)) from None


def _as_text(value: Any) -> str:
    if isinstance(value, AgentResponse):
        return "".join(texts(value.messages)[-1:])
    return (value.text or "") if isinstance(value, Message | Content) else str(value)
