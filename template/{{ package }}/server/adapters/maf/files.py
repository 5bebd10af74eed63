"""A harness's files, moved from one machine into the session."""

import warnings
from abc import abstractmethod
from pathlib import Path

from agent_framework import (
    AgentFileStore,
    FileStoreEntry,
    FileSystemAgentFileStore,
    InMemoryAgentFileStore,
)

from ...core.context import current_turn


def is_default_store(store: object) -> bool:
    if isinstance(store, FileSystemAgentFileStore):
        return store.root_path == Path("agent-file-memory").resolve()
    return isinstance(store, InMemoryAgentFileStore)


with warnings.catch_warnings(action="ignore"):  # "experimental", even if no agent uses it

    class KeptFiles(AgentFileStore):
        """Files named in any letter case. A folder exists while it has one."""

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
            start = f"{directory.strip('/')}/".lstrip("/").lower()
            inside = (path[len(start) :] for path in self.paths() if path.lower().startswith(start))
            names = dict(path.partition("/")[:2] for path in inside)
            return [
                FileStoreEntry(name, FileStoreEntry.DIRECTORY if slash else FileStoreEntry.FILE)
                for name, slash in names.items()
            ]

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
