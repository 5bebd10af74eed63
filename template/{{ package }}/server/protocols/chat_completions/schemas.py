"""The request's body, as far as this server reads it."""

from typing import Literal

from pydantic import BaseModel, Field, StrictBool

from ...core.errors import ApiError
from ...web.requests import validate
from ...web.routes.schemas import Json
from ..attachments import FileHolder

SAMPLING = {
    *("temperature", "top_p", "presence_penalty", "frequency_penalty", "seed", "verbosity"),
    *("max_tokens", "max_completion_tokens", "reasoning_effort", "parallel_tool_calls", "n"),
    *("store", "metadata", "service_tier", "safety_identifier", "prompt_cache_key"),
}
"""Applications send these unasked. The agent's own model settings hold instead."""


class ImageUrl(BaseModel):
    url: str = Field(description="A data: URL")


class GivenFile(BaseModel):
    filename: str | None = None
    file_data: str | None = Field(default=None, description="Base64, or a data: URL")


class Part(FileHolder):
    type: str
    text: str | None = None
    refusal: str | None = None
    image_url: ImageUrl | str | None = None
    file: GivenFile | None = None


class Function(BaseModel):
    name: str
    description: str | None = None
    parameters: Json | None = None
    arguments: str | None = None


class Call(BaseModel):
    id: str
    function: Function


class Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: list[Part] | str | None = None
    tool_calls: list[Call] | None = None
    tool_call_id: str | None = None


class Tool(BaseModel):
    type: str
    function: Function | None = None


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class CreateCompletion(BaseModel, extra="allow"):
    """Any other parameter has no effect."""

    messages: list[Message] = Field(examples=[[{"role": "user", "content": "Hello"}]])
    model: str | None = Field(default=None, description="One of GET /v1/models")
    stream: StrictBool | None = None
    stream_options: StreamOptions | None = None
    tools: list[Tool] | None = None
    response_format: Json | None = None
    user: str | None = Field(default=None, description="Trusted only from a gateway")
    context: Json | None = Field(default=None, description="Request context for tools")

    @property
    def ignored(self) -> list[str]:
        """The parameters with no effect that a caller may have counted on."""
        given = (self.model_extra or {}).items()
        return sorted(
            name[:64] for name, value in given if value and value != "auto" and name not in SAMPLING
        )


def parse(raw: Json) -> CreateCompletion:
    if raw.get("n") not in (None, 1):
        raise ApiError("unsupported_parameter", "n: a turn has one reply. Leave it out.", 400)
    return validate(CreateCompletion, raw)
