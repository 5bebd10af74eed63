"""The bodies of the built-in routes, as /docs shows them."""

from typing import Annotated, Any, Literal, Self

from fastapi import Depends
from fastapi.security import HTTPBearer
from pydantic import (
    BaseModel,
    Field,
    JsonValue,
    StrictBool,
    StrictInt,
    StringConstraints,
    model_validator,
)

from ...core.events import Finish, Usage
from ...sessions.formats import Attachment

Json = dict[str, Any]
Status = Literal["idle", "running", "paused"]


class Decision(BaseModel):
    id: str
    approved: StrictBool | None = Field(default=None, description="Optional beside `answer`")
    arguments: Json | None = Field(default=None, description="Run the call with these instead")
    reason: str | None = Field(default=None, description="Why it was denied, for the model")
    answer: Any = Field(default=None, description="Text or JSON, for a question")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.approved is None and self.answer is None:
            raise ValueError("approved is required, unless you send an answer to a question")
        if self.approved is False and (self.arguments, self.answer) != (None, None):
            raise ValueError("a denial takes a reason, and no arguments or answer")
        return self


class GivenFile(BaseModel):
    name: str | None = None
    media_type: str | None = None
    data: str = Field(description="Base64, or a data: URL")


class Invocation(BaseModel):
    """Send `prompt` or `input`, `files`, or both, or else `approvals` to answer a paused turn."""

    prompt: str | None = Field(default=None, examples=["Add a note: buy milk"])
    input: dict[str, JsonValue] | None = Field(
        default=None,
        description="In place of `prompt`, for a graph or workflow that takes no messages",
        examples=[None],
    )
    files: list[GivenFile] | None = Field(default=None, examples=[[]])
    agent: str | None = Field(
        default=None,
        description="One of GET /agents. Default: the session's, or for a new one the first",
        examples=[None],
    )
    session_id: Annotated[str, Field(min_length=1, max_length=256)] | None = None
    context: Json | None = None
    expect_turn: Annotated[StrictInt, Field(ge=1)] | None = None
    from_turn: Annotated[StrictInt, Field(ge=0)] | None = Field(
        default=None,
        description="Go on from the end of that turn (0: the start), leaving out the later ones",
        examples=[None],
    )
    approvals: list[Decision] | None = None
    stream: StrictBool | None = None
    background: StrictBool | None = None

    @model_validator(mode="after")
    def _one_input(self) -> Self:
        has_input = self.input is not None
        if has_input and self.prompt is not None:
            raise ValueError("send prompt or input, not both")
        if self.approvals and (self.prompt is not None or has_input or self.files):
            raise ValueError("send approvals first, and the prompt in a later request")
        if self.approvals and self.from_turn is not None:
            raise ValueError("approvals answer the latest turn, so they take no from_turn")
        if not (self.approvals or has_input or self.files or (self.prompt or "").strip()):
            raise ValueError("prompt is required, and cannot be blank")
        if self.approvals and len({answer.id for answer in self.approvals}) < len(self.approvals):
            raise ValueError("approvals answers one id twice")
        return self


class Call(BaseModel):
    id: str
    tool: str
    arguments: Json
    decided_by: str | None = Field(default=None, description="If it needed a role's approval")


class CallWithResult(Call):
    result: str | None


class Approval(Call):
    kind: Literal["approval", "question"]
    question: Any = None
    role: str | None = Field(default=None, description="Someone else with it must approve")


class Reply(BaseModel):
    result: str
    output: Any
    session_id: str
    turn: int
    status: Literal["completed", "paused"]
    finish_reason: Finish
    tool_calls: list[CallWithResult]
    approvals: list[Approval]
    usage: Usage
    files: list[Attachment] = []
    warnings: list[str] = []


class Accepted(BaseModel):
    session_id: str
    turn: int
    status: Literal["running"]


class Running(BaseModel):
    turn: int
    prompt: str | None
    started_at: str
    files: list[Attachment] = []
    from_turn: int | None = Field(default=None, description="If it leaves out later turns")


class LastError(BaseModel):
    code: str
    message: str
    turn: int
    at: str
    tool_calls: list[CallWithResult]


class Rename(BaseModel):
    title: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class Cancel(BaseModel):
    turn: Annotated[StrictInt, Field(ge=1)] | None = None


class Message(BaseModel):
    role: Literal["user", "assistant", "tool"]
    content: str
    turn: int
    files: list[Attachment] = []
    tool_calls: list[Call] = []
    tool_call_id: str | None = None


class Speaker(BaseModel):
    name: str
    at: int = Field(description="How many characters of the reply came before")


class Outline(BaseModel):
    turn: int
    parent: int = Field(description="The turn that it went on from")
    finish_reason: Finish
    output: Any = Field(description="Null if the reply's text says the same")
    speakers: list[Speaker]


class Transcript(BaseModel):
    session_id: str
    agent: str
    turn: int
    title: str
    running: Running | None
    last_error: LastError | None
    messages: list[Message]
    turns: list[Outline] = []
    from_turns: list[int] = Field(description="The values that `from_turn` can have")
    approvals: list[Approval]
    warnings: list[str] = []


class Summary(BaseModel):
    session_id: str
    agent: str
    title: str
    turn: int
    updated_at: str
    status: Status


class SessionPage(BaseModel):
    sessions: list[Summary]
    next: str | None


class ServedAgent(BaseModel):
    name: str


class Agents(BaseModel):
    agents: list[ServedAgent]


class Problem(BaseModel):
    code: str
    message: str
    request_id: str
    tool_calls: list[CallWithResult] = []


class ErrorBody(BaseModel):
    error: Problem


ERRORS: dict[int | str, Json] = {"default": {"model": ErrorBody, "description": "An error"}}
BEARER = [Depends(HTTPBearer(auto_error=False))]
"""Gives /docs its Authorize button. `current_caller` does the checking."""


def json_body(kind: type[BaseModel], required: bool = True) -> Json:
    """Document a body that the route reads by itself, to bound its size."""
    schema = kind.model_json_schema()
    definitions = schema.pop("$defs", {})

    def inline(node: Any) -> Any:
        if isinstance(node, dict):
            if "$ref" in node:
                return inline(definitions[node["$ref"].rpartition("/")[2]])
            return {name: inline(value) for name, value in node.items()}
        return [inline(item) for item in node] if isinstance(node, list) else node

    content = {"application/json": {"schema": inline(schema)}}
    # Naming the scheme here spares each turn the cost of resolving BEARER.
    return {
        "requestBody": {"required": required, "content": content},
        "security": [{"HTTPBearer": []}],
    }
