"""A harness's file memory, moved from a folder on one machine into the session."""

import asyncio
import warnings
from pathlib import Path
from typing import Any

from agent_framework import FileSystemAgentFileStore, InMemoryAgentFileStore

from app.server.context import current_turn


def is_default_store(store: object) -> bool:
    if isinstance(store, FileSystemAgentFileStore):
        return store.root_path == Path("agent-file-memory").resolve()
    return isinstance(store, InMemoryAgentFileStore)


def _in_session(name: str) -> Any:
    return property(
        lambda _: current_turn().state.setdefault("file_memory", {}).setdefault(name, {})
    )


with warnings.catch_warnings(action="ignore"):  # "experimental", even if no agent uses it

    class SessionFiles(InMemoryAgentFileStore):
        _files = _in_session("files")
        _dir_counts = _in_session("counts")
        _explicit_dirs = _in_session("folders")

        def __init__(self) -> None:
            self._lock = asyncio.Lock()
