"""How long `agent replay` takes for a project's cases, with its start-up."""

import time
from collections.abc import Iterator

import yaml

from benchmarks.contenders import Variables
from benchmarks.result import Result
from tests.harness import render

CASES, TURNS, TARGET_SECONDS = 100, 5, 60


def _turn(number: int) -> dict[str, object]:
    """Every other one calls a tool."""
    call = {"tool": "add_note", "arguments": {"text": f"note {number}"}}
    steps = [] if number % 2 else [{"calls": [call]}, call | {"result": "Saved."}]
    return {"prompt": f"Prompt {number}", "steps": [*steps, {"says": "All is noted. " * 10}]}


def cases(framework: str, _: Variables) -> Iterator[Result]:
    project = render(framework, extras=("evals",)).copy()
    first = project.path / "tests/cases/starter.yaml"
    first.write_text(yaml.safe_dump({"turns": [*map(_turn, range(TURNS))]}))
    project.run("replay", "--accept").check_returncode()
    for number in range(1, CASES):
        first.with_stem(str(number)).write_text(
            first.read_text().replace("Prompt", f"Case {number}")
        )
    began = time.monotonic()
    done = project.run("replay", timeout=600)
    seconds = time.monotonic() - began
    assert done.stdout == f"{CASES} same\n", done.stdout + done.stderr
    measure = f"Replay of {CASES} cases of {TURNS} turns / {TARGET_SECONDS} s"
    yield Result(measure, framework, seconds / TARGET_SECONDS, 1, f"{seconds:.1f} s")
