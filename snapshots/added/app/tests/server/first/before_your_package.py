# mypy: ignore-errors
"""Loads the tests' plugin before the packages around it run, since they may make or call a client.

So this file is imported by its own name alone: see pytest.ini.
"""

import sys
from importlib.util import find_spec, module_from_spec
from pathlib import Path


def pytest_addoption(pluginmanager):
    folder = Path(__file__).resolve().parents[1]
    roots = [Path(entry).resolve() for entry in sys.path]
    parts = folder.relative_to(next(p for p in folder.parents[2:] if p in roots)).parts
    around = [".".join(parts[:length]) for length in range(1, len(parts) - 2)]
    waiting = [_imported_but_not_run(name) for name in around if name not in sys.modules]
    pluginmanager.import_plugin(plugin := ".".join([*parts, "fixtures"]))
    sys.modules[plugin].isolate()
    for package in waiting:
        package.__spec__.loader.exec_module(package)


def _imported_but_not_run(name):
    sys.modules[name] = package = module_from_spec(find_spec(name))
    parent, _, last = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], last, package)
    return package
