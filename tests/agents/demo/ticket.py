"""The answer of each framework's structured agents in kinds.py."""

from datetime import date
from typing import Literal

from pydantic import BaseModel, Field


class Item(BaseModel):
    name: str = Field(max_length=12)
    count: int = Field(ge=2, le=5)


class Ticket(BaseModel):
    """A ticket."""

    topic: Literal["billing", "design"]
    due: date
    items: list[Item] = Field(min_length=2)
    note: str | None


def today() -> str:
    """Tell the day."""
    return "Monday"
