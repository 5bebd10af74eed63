"""The Responses API's bodies, as far as this server takes and sends them."""

from typing import Any, Literal, get_args

from pydantic import BaseModel, Field, StrictBool
from pydantic import Json as JsonText

from ...core.errors import ApiError
from ...web.requests import validate
from ...web.routes.schemas import CallWithResult, Json
from ..attachments import FileHolder

SERVER_LABEL = "agent"
IGNORED = {
    *("include", "service_tier", "stream_options", "truncation"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
    *("agent", "agent_reference", "agent_session_id"),  # Foundry's routing
}
"""Parameters that do not change what a reply means."""
FIXED: Json = {
    "parallel_tool_calls": True,
    "tool_choice": "auto",
    "text": {"format": {"type": "text"}},
    "temperature": 1,
    "top_p": 1,
    "top_logprobs": 0,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "reasoning": None,
    "max_output_tokens": None,
    "max_tool_calls": None,
}
"""The agent decides these. A request's values have no effect."""
BINDING = ("tool_choice", "text")
"""Of those, the ones that a client's code relies on. They may only restate the API's default."""


class TextPart(BaseModel):
    type: Literal["input_text", "output_text"]
    text: str


class FilePart(FileHolder):
    type: Literal["input_image", "input_file"]
    filename: str | None = None
    image_url: str | None = Field(default=None, description="A data: URL")
    file_url: str | None = Field(default=None, description="A data: URL")
    file_data: str | None = Field(default=None, description="Base64, or a data: URL")


Content = str | list[TextPart | FilePart]
ReplayedType = Literal[
    "function_call", "mcp_call", "mcp_approval_request", "reasoning", "item_reference"
]


class Message(BaseModel):
    type: Literal["message"] = "message"
    role: Literal["user", "assistant", "system", "developer"]
    content: Content
    # Like others below, left out of dumps, which the digests of stored requests are made from.
    id: str | None = Field(default=None, exclude=True)


class FunctionOutput(BaseModel):
    type: Literal["function_call_output"]
    call_id: str
    output: Content
    id: str | None = Field(default=None, exclude=True)


class ApprovalResponse(BaseModel):
    type: Literal["mcp_approval_response"]
    approval_request_id: str
    approve: StrictBool
    reason: str | None = Field(default=None, exclude=True)
    arguments: Json | JsonText[Json] | None = Field(
        default=None, exclude=True, description="Run the call with these instead"
    )
    answer: Any = Field(default=None, exclude=True, description="Text or JSON, for a question")


class Replayed(BaseModel):
    """Earlier output that a client sends back, or a reference to it."""

    type: ReplayedType
    id: str | None = Field(default=None, exclude=True)
    call_id: str | None = Field(default=None, exclude=True)
    name: str | None = Field(default=None, exclude=True)
    arguments: Any = Field(default=None, exclude=True)
    output: Any = Field(default=None, exclude=True)


Item = Message | FunctionOutput | ApprovalResponse | Replayed
ITEMS: dict[str, type[Item]] = {
    "message": Message,
    "function_call_output": FunctionOutput,
    "mcp_approval_response": ApprovalResponse,
    **dict.fromkeys(get_args(ReplayedType), Replayed),
}


class FunctionTool(BaseModel):
    type: Literal["function"]
    name: str
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None


class Conversation(BaseModel):
    id: str


def _allow_null(schema: Json) -> None:
    """Null means absent, and is dropped before a body is validated."""
    for name, field in schema["properties"].items():
        if field.get("default") is not None:
            schema["properties"][name] = {"anyOf": [field, {"type": "null"}]}


class CreateResponse(BaseModel, json_schema_extra=_allow_null):
    """Sampling and reasoning parameters have no effect. An unknown one is refused by name."""

    input: str | list[Item] = Field(examples=["Add a note: buy milk"])
    model: str = Field(default="agent", description="One of GET /v1/models")
    previous_response_id: str | None = None
    conversation: str | Conversation | None = Field(default=None, description="A session id")
    instructions: str | None = None
    tools: list[FunctionTool] = Field(default=[], description="Functions that the client runs")
    store: StrictBool = True
    stream: StrictBool = False
    background: StrictBool = Field(default=False, description="Answer before the turn has ended")
    metadata: dict[str, str] = {}
    context: Json = Field(default={}, description="Request context for tools. It is not stored.")
    user: Any = Field(default=None, exclude=True, description="Trusted only from a gateway")
    safety_identifier: Any = Field(default=None, exclude=True)

    @property
    def items(self) -> list[Item]:
        given = self.input
        return [Message(role="user", content=given)] if isinstance(given, str) else given


class ResponseObject(BaseModel, extra="allow"):
    id: str
    object: Literal["response"]
    status: Literal["in_progress", "completed", "incomplete", "failed", "cancelled"]
    created_at: int
    model: str
    previous_response_id: str | None
    conversation: Conversation | None
    output: list[Json]
    usage: Json | None


class ItemList(BaseModel):
    object: Literal["list"]
    data: list[Json]
    first_id: str | None
    last_id: str | None
    has_more: bool


class DeletedResponse(BaseModel):
    id: str
    object: Literal["response"] = "response"
    deleted: Literal[True] = True


class ResponsesProblem(BaseModel):
    message: str
    type: str
    param: str | None
    code: str
    request_id: str
    tool_calls: list[CallWithResult] = []


class ResponsesError(BaseModel):
    error: ResponsesProblem


def parse(raw: Json) -> CreateResponse:
    given = {name: value for name, value in raw.items() if value is not None}
    if isinstance(text := given.get("text"), dict):
        given["text"] = {k: v for k, v in text.items() if k != "verbosity" and v is not None}
    for name in sorted(given.keys() - CreateResponse.model_fields.keys() - IGNORED):
        if (name in BINDING or name not in FIXED) and not _is_default(name, given[name]):
            message = f"{name[:64]}: this server does not support the parameter. Leave it out."
            raise ApiError("unsupported_parameter", message, 400)
    if isinstance(items := given.get("input"), list):
        given["input"] = [parse_item(index, item) for index, item in enumerate(items)]
    if isinstance(tools := given.get("tools"), list):
        given["tools"] = [tool for tool in tools if not _is_the_agent(tool)]
    return validate(CreateResponse, given)


def without_effect(raw: Json) -> list[str]:
    """A warning, if the request sets what the agent decides."""
    names = ", ".join(name for name in FIXED if not _is_default(name, raw.get(name)))
    return [f"These have no effect, since the agent decides them: {names}."] if names else []


def _is_default(name: str, value: Any) -> bool:
    return value in (FIXED.get(name), None, [], {})


def _is_the_agent(tool: Any) -> bool:
    """The Agents SDK takes an approval only from an MCP server that is among its tools."""
    named = (tool.get("type"), tool.get("server_label")) if isinstance(tool, dict) else None
    return named == ("mcp", SERVER_LABEL)


def parse_item(index: int, item: Any) -> Item:
    """Validated by its type, since the errors of a union do not say what is wrong."""
    name = type(item).__name__
    if isinstance(item, dict):
        is_id = item.keys() - {"type"} == {"id"}
        name = str(item.get("type") or ("item_reference" if is_id else "message"))
    try:
        if name not in ITEMS:
            raise ApiError("invalid_request", f"type: {name[:64]} items are not supported.")
        parts = item.get({"message": "content", "function_call_output": "output"}.get(name))
        for part in parts if isinstance(parts, list) else ():
            kind = part.get("type") if isinstance(part, dict) else part
            if kind not in ("input_text", "output_text", "input_image", "input_file"):
                message = f"content: {kind!s:.64} is not supported. Send text, images and files."
                raise ApiError("invalid_request", message)
        return validate(ITEMS[name], item | {"type": name})
    except ApiError as error:
        raise ApiError(error.code, f"input.{index}.{error.message}") from None
