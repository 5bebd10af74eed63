"""The two patches that start-up would be too late for. The owner's files make teams as they are
imported, and a script may use `get_model()` with no server.

It is imported with the server, and waits for AutoGen: commands that serve nothing never load it.
"""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from .addresses import guard_address
from .limits import note_default_limit

PATCHES: dict[str, Callable[[Any], None]] = {
    "autogen_ext.models.openai": lambda module: guard_address(module.OpenAIChatCompletionClient),
    "autogen_agentchat.teams": lambda module: note_default_limit(module.MagenticOneGroupChat),
}


class _PatchOnImport:
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in PATCHES else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_patch(module: Any) -> None:
                execute(module)
                PATCHES[name](module)

            vars(spec.loader)["exec_module"] = execute_and_patch
        return spec


for _name in PATCHES.keys() & sys.modules.keys():
    PATCHES[_name](sys.modules[_name])
sys.meta_path.insert(0, _PatchOnImport())
