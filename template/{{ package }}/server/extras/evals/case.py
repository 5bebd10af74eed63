"""A conversation as a test, in no provider's format. A person can write one."""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    field_validator,
    model_validator,
)

from ...core.events import TextMessage
from ...window.messages import as_object
from .judging.expectations import Expectations

Json = dict[str, Any]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Call(Part):
    tool: str
    arguments: Json = {}


class ModelStep(Part):
    """What the model was sent, and its reply. Without `sent`, the request is not compared."""

    agent: str = ""
    helper: bool = False
    instructions: str | None = None
    tools: dict[str, Json] | None = None
    format: Json | None = None
    """The schema of the answer, and any tool that must be called."""
    sent: list[int | Json] | None = None
    """Messages. In a file, a number stands for that many from the start of this agent's last
    request, whose instructions, tools and format are not repeated either."""
    says: str = ""
    calls: list[Call] = []


class ToolStep(Part):
    tool: str
    arguments: Json | None = None
    """None fits any."""
    result: str = ""
    restores: str = ""
    """As JSON: the framework's own form of the result, and what the tool wrote or asked."""
    steps: list["Step"] = []
    """Those that ran inside it."""

    @field_validator("restores")
    @classmethod
    def _is_json(cls, text: str) -> str:
        if text and as_object(text) is None:
            raise ValueError("it is damaged. Delete it, and only `result` is given")
        return text


def _kind(step: Any) -> str:
    is_tool = "tool" in step if isinstance(step, dict) else isinstance(step, ToolStep)
    return "<tool>" if is_tool else "<model>"


Step = Annotated[
    Annotated[ModelStep, Tag("<model>")] | Annotated[ToolStep, Tag("<tool>")], Discriminator(_kind)
]


class CaseFile(Part):
    name: str
    media_type: str | None = None
    text: str | None = None
    base64: str | None = None

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if (self.text is None) == (self.base64 is None):
            raise ValueError("a file has either `text` or `base64`")
        return self


class Approval(Part):
    tool: str
    approved: bool
    arguments: Json | None = None
    reason: str | None = None
    answer: Any = None
    role: str | None = None
    """That of whoever decided. None is any that the call needs."""


class OutsideTool(Part):
    """An MCP server's or the client's, neither of which is there in a replay."""

    name: str
    description: str = ""
    parameters: Json = {}
    needs_approval: bool = False
    in_client: bool = False


class CaseTurn(Part):
    prompt: str | None = None
    input: Json | None = None
    files: list[CaseFile] = []
    approvals: list[Approval] = []
    client_results: list[str] = []
    context: Json = {}
    instructions: str | None = None
    """The client's."""
    outside_tools: list[OutsideTool] | None = None
    """None is as in the turn before."""
    steps: list[Step] = []
    output: Any = None
    """None is not compared."""
    waits_for: list[str] = []
    """The tools at which the turn paused."""
    expect: Expectations | None = None

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        kinds = [self.prompt is not None, self.input is not None, self.is_answer]
        if sum(kinds) > 1 or not (any(kinds) or self.files):
            raise ValueError("a turn has one of `prompt`, `input` and `approvals`")
        return self

    @property
    def is_answer(self) -> bool:
        return bool(self.approvals or self.client_results)

    @property
    def calls(self) -> list[Call]:
        """Those that the models asked for."""
        return [call for step in model_steps(self.steps) for call in step.calls]


class Case(Part):
    name: str = Field(default="", exclude=True)
    """Its file's."""
    agent: str | None = None
    roles: list[str] = []
    mask: list[re.Pattern[str]] = []
    """Text that is no difference."""
    history: list[TextMessage] = []
    """What a client sent of the conversation before the first turn."""
    turns: list[CaseTurn] = Field(min_length=1)

    @property
    def has_replies(self) -> bool:
        return any(model_steps(turn.steps) for turn in self.turns)


def all_steps(steps: Iterable[ModelStep | ToolStep]) -> Iterator[ModelStep | ToolStep]:
    for step in steps:
        yield step
        if isinstance(step, ToolStep):
            yield from all_steps(step.steps)


def model_steps(steps: Iterable[ModelStep | ToolStep]) -> list[ModelStep]:
    return [step for step in all_steps(steps) if isinstance(step, ModelStep)]


def tool_steps(steps: Iterable[ModelStep | ToolStep]) -> list[ToolStep]:
    return [step for step in all_steps(steps) if isinstance(step, ToolStep)]
