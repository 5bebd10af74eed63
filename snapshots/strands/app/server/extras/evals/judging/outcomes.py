"""What the agent did with a case. It is JSON, since another revision's process may have played it."""

from typing import Any, Literal

from pydantic import BaseModel, TypeAdapter

Basis = Literal["expectations", "recording", "nothing"]
"""What a case is judged by."""


class Call(BaseModel):
    tool: str
    arguments: Any = None

    def __str__(self) -> str:
        return f"{self.tool}({shown(self.arguments)})"


class Answer(BaseModel):
    """One turn's."""

    text: str = ""
    output: Any = None
    calls: list[Call] = []
    unasked: list[Call] = []
    """Those of a workflow, whose tools no model is offered."""
    results: list[str] = []
    """Each call that got one, for the judge to read."""
    unheld: list[Call] = []
    """The case has no result for these, and they were not run."""
    error: str | None = None


class Outcome(BaseModel):
    answers: list[Answer] = []
    tools: dict[str, Any] = {}
    """The schemas of those that the agent is known to have."""
    provider_failure: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    """None if a model has no known price."""
    seconds: float = 0


OUTCOMES = TypeAdapter(dict[str, list[Outcome]])
"""Each run of each case, by its name."""
_JSON: TypeAdapter[Any] = TypeAdapter(Any)


def shown(value: Any) -> str:
    return value if isinstance(value, str) else _JSON.dump_json(value).decode()
