"""Changes a library as it is imported, so that a process which never needs it does not load it."""

import sys
from collections.abc import Callable
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from typing import Any

_WAITING: dict[str, list[Callable[[Any], None]]] = {}


def when_imported(name: str, patch: Callable[[Any], None]) -> None:
    """At once, if it has been."""
    if sys.modules.get(name):
        return patch(sys.modules[name])
    _WAITING.setdefault(name, []).append(patch)
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


class _Finder:
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in _WAITING:
            return None
        # The owner's instrumentation may be among the finders, waiting for the same module.
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (each.find_spec(name, path, target) for each in later)), None)
        if spec and spec.loader:
            spec.loader = _Patching(spec.loader)
        return spec


class _Patching(Loader):
    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for patch in _WAITING.pop(module.__name__, ()):
            patch(module)


_FINDER = _Finder()
