"""One measured figure and its target."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    measure: str
    subject: str
    value: float
    target: float
    detail: str
    """The figures that `value` is the ratio of."""
    at_least: bool = False

    @property
    def met(self) -> bool:
        return self.value >= self.target if self.at_least else self.value <= self.target


def ratio(measure: str, subject: str, ours: float, base: float, target: float, unit: str) -> Result:
    return Result(measure, subject, ours / base, target, f"{ours:.1f} / {base:.1f} {unit}")
