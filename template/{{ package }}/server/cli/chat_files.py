"""Saves the files that tools have attached, for `agent chat`."""

import re
from itertools import count
from pathlib import Path
from typing import Any

import httpx2

from .chat_output import show

UNSAFE = re.compile(r'[\\/:*?"<>|]|^\.')
"""The model may have chosen the name, so it must not choose the folder or hide the file."""


def save_files(http: httpx2.Client, session_path: str, folder: str) -> None:
    """Those of the latest turn that has any."""
    response = http.get(session_path)
    messages = response.json()["messages"] if response.is_success else []
    offers = [each for each in messages if each["role"] != "user" and each.get("files")]
    files: list[dict[str, Any]] = [
        file for each in offers if each["turn"] == offers[-1]["turn"] for file in each["files"]
    ]
    if not files:
        show("The agent has attached no file.", "red")
    for file in files:
        try:
            data = http.get(f"{session_path}/files/{file['id']}").raise_for_status().content
            path = Path(folder.strip("\"'")).expanduser() / UNSAFE.sub("_", file["name"])
            show(f"Saved {_write_new(path, data)}", "green")
        except (OSError, ValueError, RuntimeError, httpx2.HTTPStatusError) as error:
            show(f"Not saved: {error}", "red")


def _write_new(wanted: Path, data: bytes) -> Path:
    numbers, path = count(2), wanted
    while path.exists():
        path = wanted.with_stem(f"{wanted.stem} ({next(numbers)})")
    with path.open("xb") as file:
        file.write(data)
    return path
