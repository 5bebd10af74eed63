"""Changes to AutoGen's classes that must be in place before the owner's files use them.

It is imported with `app.server`, and waits for AutoGen: commands that serve nothing never load it.
"""

import sys
from collections.abc import Callable
from functools import wraps
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from .addresses import guard_address

Patch = Callable[[Any], None]


def _note_options(kind: Any) -> None:
    """Only the call can tell a limit that the owner chose from a default."""
    init = kind.__init__

    @wraps(init)
    def construct(node: Any, *arguments: Any, **options: Any) -> None:
        init(node, *arguments, **options)
        node.chosen_options = frozenset(name for name in options if options[name] is not None)

    kind.__init__ = construct


PATCHES: dict[str, Patch] = {
    "autogen_ext.models.openai": lambda module: guard_address(module.OpenAIChatCompletionClient),
    "autogen_agentchat.teams": lambda module: _note_options(module.MagenticOneGroupChat),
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
