"""What `agent chat` reads from its user: prompts, files, approvals and answers."""

import base64
import json
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..adapters.contract import QUESTION
from ..core.files import File
from .chat_output import CONTROL_CHARACTERS, as_text, show, signature

YES_OR_NO = {"y": True, "yes": True, "n": False, "no": False}


def read_prompt(files: list[File], save: Callable[[str], None]) -> dict[str, Any]:
    """`/attach` and `/detach` change `files`. Only the server knows which kinds it can read."""
    while True:
        names = ", ".join(file.name for file in files)
        line = _read(f"you [{names}]> ", blank=" ") if files else _read("you> ")
        command, _, rest = line.strip().partition(" ")
        if command.lower() == "/detach":
            files.clear()
        elif command.lower() == "/save":
            save(rest.strip())
        elif command.lower() == "/attach":
            try:
                files += [File.unread(p.name, None, p.read_bytes()) for p in _paths(rest.strip())]
            except (OSError, ValueError, RuntimeError) as error:
                show(f"Not attached: {error}", "red")
        else:
            return {"prompt": line} | ({"files": [*map(_upload, files)]} if files else {})


def _paths(typed: str) -> list[Path]:
    """One path as it is, or any number as a shell would quote them."""
    if not typed:
        raise ValueError("type /attach and the path of a file")
    whole = Path(typed.strip("\"'")).expanduser()
    paths = [whole] if whole.is_file() else [Path(p).expanduser() for p in shlex.split(typed)]
    if not all(path.is_file() for path in paths):
        raise ValueError(f"there is no file at {typed}")
    return paths


def _upload(file: File) -> dict[str, str]:
    return {"name": file.name, "data": base64.b64encode(file.data).decode()}


def _read(label: str, blank: str = "") -> str:
    while not (line := input(CONTROL_CHARACTERS.sub("", label))).strip() and not blank:
        pass
    return line.encode(errors="replace").decode() if line.strip() else blank


def respond(pause: dict[str, Any]) -> dict[str, Any] | None:
    """None leaves it to someone with its role."""
    ask = _answer if pause.get("kind") == "question" else _decide
    while True:
        try:
            return (said := ask(pause)) and {"id": pause["id"], **said}
        except ValueError as error:
            show(f"That cannot be sent: {error}.", "red")


def _decide(approval: dict[str, Any]) -> dict[str, Any] | None:
    if role := approval.get("role"):
        show(f"{signature(approval)} waits for someone with the role {role}.", "cyan")
        line = _read("[Enter to look again / n to withdraw / y if you may]: ", blank=" ")
        if line.isspace():
            return None
    else:
        line = _read(f"Allow {signature(approval)}? [y / N [reason] / e to edit]: ", blank="n")
    word, _, rest = line.strip().partition(" ")
    word, rest = word.lower().rstrip(",:."), rest.strip()
    if word in ("e", "edit"):
        if not isinstance(arguments := _json(rest or _read("arguments> ")), dict):
            raise ValueError("the arguments must be a JSON object")
        return {"approved": True, "arguments": arguments}
    if word not in YES_OR_NO or (YES_OR_NO[word] and rest):  # "yes, but only..." is no yes
        raise ValueError("type y, n, n and a reason, or e")
    return {"approved": YES_OR_NO[word], "reason": rest or None}


def _answer(pause: dict[str, Any]) -> dict[str, Any]:
    show(as_text(pause["question"]), "cyan")
    line = _read("answer (text, y/n, /json and a value, or /deny)> ").strip()
    said = YES_OR_NO.get(line.lower())  # code that asks for a yes or no takes any text as a yes
    if said is False and pause["tool"] != QUESTION:  # a denied call would never hear it
        return {"answer": False}
    if said is not None or line.lower() == "/deny":
        return {"approved": bool(said)}
    if line.startswith(("/json", "{")):
        return {"answer": _json(line.removeprefix("/json"))}
    return {"answer": line}


def _json(text: str) -> Any:
    if (value := json.loads(text)) is None:
        raise ValueError("null is no answer")
    json.dumps(value, allow_nan=False, ensure_ascii=False).encode()  # what HTTP could not carry
    return value
