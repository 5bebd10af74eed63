"""What a turn of a case asks of the real model, under `expect`."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue

T = TypeVar("T")


def _listed(given: Any) -> Any:
    return given if isinstance(given, list) else [given]


def _named(given: Any) -> Any:
    return {"tool": given} if isinstance(given, str) else given


Several = Annotated[list[T], BeforeValidator(_listed)]
"""One may be written without a list."""
Text = Annotated[str, Field(pattern=r"\S")]
"""An empty one would hold of every answer."""


class ExpectedCall(BaseModel, extra="forbid"):
    tool: Text
    arguments: dict[str, JsonValue] = {}
    """The call may have others too."""


Calls = Several[Annotated[ExpectedCall, BeforeValidator(_named)]]


class Expectations(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    calls: Calls = []
    never_calls: Calls = []
    contains: Several[Text] = []
    never_contains: Several[Text] = []
    output: JsonValue = None
    """The structured output, which may have other fields too."""
    rubric: Several[Text] = []
    """Statements about the answer, which a judging model must find true."""
