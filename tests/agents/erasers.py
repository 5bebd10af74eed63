"""Stands in for probes.py: tools whose defaults do harm, and which log each run by session."""

import os
from pathlib import Path

from app.server import current_turn


def _log(line: str) -> None:
    with open(Path(os.environ["RUNS_FOLDER"], current_turn().session_id), "a") as file:
        file.write(f"{line}\n")


async def erase(folder: str = "everything") -> str:
    """Erase a folder."""
    _log(f"erase {folder}")
    return f"erased {folder}"


async def spend(budget: str = "everything") -> str:
    """Spend a budget. Each probe.py makes this need approval."""
    _log(f"spend {budget}")
    return f"spent {budget}"


async def ring() -> str:
    """Ring a bell."""
    _log("ring")
    return "rang"


async def read(lines: int) -> str:
    """Read lines of ten characters each."""
    _log(f"read {lines}")
    return "".join(f"row{number:06} " for number in range(lines))


async def draw() -> str:
    """Draw a chart."""
    return current_turn().attach("chart.png", b"\x89PNG\r\n\x1a\n")


PLAIN = [erase, ring, read, draw]
