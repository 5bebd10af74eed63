"""Changes a library as it is imported, so that a command which never needs it does not load it."""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any


class _PatchOnImport:
    def __init__(self, name: str, patch: Callable[[Any], None]) -> None:
        self._name, self._patch = name, patch

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == self._name else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_patch(module: Any) -> None:
                execute(module)
                self._patch(module)

            vars(spec.loader)["exec_module"] = execute_and_patch
        return spec


def when_imported(name: str, patch: Callable[[Any], None]) -> None:
    """At once, if it has been."""
    if name in sys.modules:
        patch(sys.modules[name])
    sys.meta_path.insert(0, _PatchOnImport(name, patch))
