"""Agent Framework's file memory, when its `scope` says that it outlasts a session."""

import warnings

from ....adapters.maf.files import KeptFiles
from ....core.context import current_turn

FILES = ("maf", "files")

with warnings.catch_warnings(action="ignore"):  # the framework's stores are "experimental"

    class UserFiles(KeptFiles):
        def paths(self) -> list[str]:
            return [item.value for item in current_turn().memory.items(FILES)]

        def put(self, path: str, content: str) -> None:
            current_turn().memory.put(content, value=path, namespace=FILES, key=path.lower())

        async def read(self, path: str) -> str | None:
            item = current_turn().memory.get(path.lower(), FILES)
            return item.text if item else None

        async def delete(self, path: str) -> bool:
            memory = current_turn().memory
            item = memory.get(path.lower(), FILES)
            return memory.delete(item.id) if item else False

    USER_FILES = UserFiles()
