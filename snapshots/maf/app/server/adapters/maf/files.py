"""A harness's file memory, moved from a folder on one machine into the session."""

import warnings
from abc import abstractmethod
from pathlib import Path

from agent_framework import (
    AgentFileStore,
    FileStoreEntry,
    FileSystemAgentFileStore,
    InMemoryAgentFileStore,
)

from app.server.context import current_turn


def is_default_store(store: object) -> bool:
    if isinstance(store, FileSystemAgentFileStore):
        return store.root_path == Path("agent-file-memory").resolve()
    return isinstance(store, InMemoryAgentFileStore)


with warnings.catch_warnings(action="ignore"):  # "experimental", even if no agent uses it

    class KeptFiles(AgentFileStore):
        """As much of a store as file memory uses: files in a folder, named in any letter case."""

        @abstractmethod
        def paths(self) -> list[str]: ...

        @abstractmethod
        def put(self, path: str, content: str) -> None: ...

        async def write(self, path: str, content: str, *, overwrite: bool = True) -> None:
            if not overwrite and await self.file_exists(path):
                raise FileExistsError(path)
            self.put(path, content)

        async def file_exists(self, path: str) -> bool:
            return await self.read(path) is not None

        async def list_children(self, directory: str = "") -> list[FileStoreEntry]:
            parts = (path.rpartition("/") for path in self.paths())
            names = (name for folder, _, name in parts if folder == directory.strip("/"))
            return [FileStoreEntry(name, FileStoreEntry.FILE) for name in names]

        async def create_directory(self, path: str) -> None:
            pass

    class SessionFiles(KeptFiles):
        def paths(self) -> list[str]:
            return [path for path, _ in _files().values()]

        def put(self, path: str, content: str) -> None:
            _files()[path.lower()] = [path, content]

        async def read(self, path: str) -> str | None:
            return found[1] if (found := _files().get(path.lower())) else None

        async def delete(self, path: str) -> bool:
            return _files().pop(path.lower(), None) is not None

    SESSION_FILES = SessionFiles()


def _files() -> dict[str, list[str]]:
    kept: dict[str, dict[str, list[str]]] = current_turn().state.setdefault("file_memory", {})
    return kept.setdefault("files", {})
