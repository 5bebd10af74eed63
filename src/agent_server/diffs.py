"""Unified diffs, coloured on a terminal."""

import difflib

import typer

COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def unified(path: str, old: bytes | None, new: bytes | None) -> str:
    """None stands for a file that does not exist."""
    lines = difflib.unified_diff(
        _lines(old),
        _lines(new),
        "/dev/null" if old is None else f"a/{path}",
        "/dev/null" if new is None else f"b/{path}",
    )
    return "".join(lines) or f"{path} differs, in no line of text\n"


def _lines(content: bytes | None) -> list[str]:
    lines = [line.decode(errors="replace") for line in (content or b"").splitlines(keepends=True)]
    if lines and not lines[-1].endswith("\n"):
        lines[-1] += "\n\\ No newline at end of file\n"
    return lines


def print_diff(diff: str) -> None:
    for line in diff.removesuffix("\n").split("\n"):
        typer.secho(line, fg=COLOURS.get(line[:1]))
