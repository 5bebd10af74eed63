"""One measured figure and its target, and the files that keep them."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from tests.harness.projects import locked

FOLDER = Path(__file__).parent / "results"


@dataclass(frozen=True)
class Result:
    measure: str
    subject: str
    value: float
    target: float | None
    detail: str
    """The figures that `value` is the ratio of."""
    at_least: bool = False

    @property
    def met(self) -> bool:
        if self.target is None:
            return True
        return self.value >= self.target if self.at_least else self.value <= self.target


def ratio(
    measure: str, subject: str, ours: float, base: float, target: float | None, unit: str
) -> Result:
    return Result(measure, subject, ours / base, target, f"{ours:.1f} / {base:.1f} {unit}")


def load(group: str) -> list[Result]:
    path = FOLDER / f"{group}.jsonl"
    lines = path.read_text().splitlines() if path.exists() else []
    return [Result(**json.loads(line)) for line in lines]


def save(group: str, subject: str, results: list[Result]) -> None:
    """In place of the earlier ones of this subject, and of any other that they are about."""
    replaced = {subject, *(each.subject for each in results)}
    FOLDER.mkdir(exist_ok=True)
    with locked("benchmark-results"):
        kept = [each for each in load(group) if each.subject not in replaced] + results
        lines = (f"{json.dumps(asdict(each))}\n" for each in kept)
        (FOLDER / f"{group}.jsonl").write_text("".join(lines))
