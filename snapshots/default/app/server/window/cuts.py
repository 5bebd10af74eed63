"""What the model does without because its provider refused more.

A refusal may have been misread, or its cause may pass. So no turn leaves the window for one, and
before long the whole request is tried again. Only a turn that is refused time after time leaves.
"""

from typing import Literal

from pydantic import BaseModel, Field

Form = Literal["whole", "no thoughts", "text", "hidden"]
FORMS: list[Form] = ["whole", "no thoughts", "text", "hidden"]
FIRST_HOLD, HOLD = 1, 15
"""For how many more turns a cut is made unasked: after one turn's refusal, and after another's."""
PATIENCE = 50
"""A turn stays in the window until the model has gone without it for so many."""


class View(BaseModel):
    """How much of a turn the model gets."""

    form: Form = "whole"
    skipped: int = 0
    """How many of the exchanges within it had to go. Questions and teams make such turns."""
    result_bytes: int | None = None
    """Its tools' results had to be cut to this."""

    def reduce(self, form: Form) -> None:
        self.form = max(self.form, form, key=FORMS.index)


class Cut(BaseModel):
    """Turns go by their number in the session."""

    turns: dict[int, View] = Field(default_factory=dict)
    files: set[str] = Field(default_factory=set)
    summary_length: int | None = None
    output_tokens: int | None = None
    """In place of the request's own limit."""
    warnings: set[str] = Field(default_factory=set)
    room: int | None = None
    """For the turns together. It holds only for text as dense as that which was refused."""
    lapses_with: int = 0
    """The room does, once the model no longer gets this turn."""
    tokens: int = 0
    """The most that the provider has taken, by its own count."""
    is_guess: bool = False
    """The provider did not name the cause."""
    since: int
    until: int = 0
    used_in: int = 0

    def hides(self, number: int) -> bool:
        return number in self.turns and self.turns[number].form == "hidden"

    def measure(self, room: int, number: int) -> None:
        """A room that has had to be learnt again is less likely to be chance."""
        self.lapses_with = number + (HOLD if self.lapses_with and self.room is None else 0)
        self.room = room

    def hold(self, number: int) -> None:
        """After a refusal in that turn. A guess is put to the test in every turn."""
        self.until = number + (0 if self.is_guess else FIRST_HOLD if number == self.since else HOLD)
