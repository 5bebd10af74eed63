"""What `agent chat` prints of a turn."""

import json
import re
from typing import Any

import typer

CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
UNFINISHED = {
    "length": "The reply was cut off at the model's output limit.",
    "content_filter": "The model provider's filter stopped the reply.",
    "refusal": "The model refused to answer.",
}


def show(text: str, color: str | None = None, end: str = "\n") -> None:
    # A model's text must not be able to drive the terminal.
    typer.secho(CONTROL_CHARACTERS.sub("", text) + end, fg=color, nl=False)


class Printer:
    def __init__(self) -> None:
        self._opens_speech = self._thinking = False
        self._tools: dict[str, str] = {}

    def add(self, frame: Any) -> None:
        kind = "text" if isinstance(frame, str) else frame["type"]
        if self._thinking != (kind == "reasoning"):
            self._thinking = not self._thinking
            show("[thinking] " if self._thinking else "\n", "bright_black", end="")
        if kind == "text":
            show(frame.lstrip("\n") if self._opens_speech else frame, end="")
            self._opens_speech = False
        elif kind == "reasoning":
            show(frame["text"], "bright_black", end="")
        elif kind == "tool_call":
            self._tools[frame["id"]] = frame["tool"]
            show(f"[{signature(frame)}]", "cyan")
        elif kind == "progress":
            tool = self._tools.get(frame["id"], "progress")
            show(f"[{tool}: {frame['message']}]", "bright_black")
        elif kind == "tool_result":
            show(f"[-> {frame['result']}]", "cyan")
        elif kind == "speaker":
            show(f"\n[{frame['name']}]", "magenta")
            self._opens_speech = True
        elif kind == "replace" and not frame["text"]:
            show("\n[The reply so far is withdrawn.]", "yellow")
        elif kind == "replace":
            show("\n[The agent changed its reply. It now reads:]", "yellow")
            show(frame["text"], end="")
        elif kind == "error":
            show(f"\n{frame['code']}: {frame['error']}", "red")
        elif kind == "done":
            _show_ending(frame)


def _show_ending(reply: dict[str, Any]) -> None:
    show("")
    output = reply.get("output")
    if output is not None and not (isinstance(output, str) and output in reply["result"]):
        show(f"[output] {as_text(output)}", "green")
    if names := ", ".join(file["name"] for file in reply.get("files", ())):
        show(f"[files] {names}. Type /save, and a folder if you like.", "green")
    unfinished = UNFINISHED.get(reply["finish_reason"])
    for note in filter(None, (unfinished, *reply.get("warnings", ()))):
        show(note, "yellow")


def signature(call: dict[str, Any]) -> str:
    return f"{call['tool']} {json.dumps(call['arguments'], ensure_ascii=False)}"


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
