"""The `agent` command, as `python -m <this package>` or as `python <this folder>`.

Only the second comes before the `__init__.py` of the packages around it, which may make or call a
model client. They run once `.env` and `--demo` are in place.
"""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType


def _locate(folder: Path) -> tuple[str, ...]:
    """Makes it importable, and returns the parts of its name."""
    roots = (p for p in folder.parents if p.name == "src" or p == Path.cwd().resolve())
    if not (root := next(roots, None)):
        sys.exit("Run this from your project's folder.")
    sys.path[:] = [str(root), *(entry for entry in sys.path if Path(entry).resolve() != folder)]
    return folder.relative_to(root).parts


def _imported_but_not_run(name: str) -> ModuleType:
    spec = find_spec(name)
    assert spec
    sys.modules[name] = package = module_from_spec(spec)
    parent, _, last = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], last, package)
    return package


if not (name := __package__):
    parts = _locate(Path(__file__).resolve().parent)
    around = [_imported_but_not_run(".".join(parts[:end])) for end in range(1, len(parts))]
    name = ".".join(parts)
    import_module(".server.cli.workers", name).NOT_YET_RUN.extend(around)
    vars()["__spec__"] = None  # so that each worker runs this file first too

if __name__ == "__main__":
    import_module(".server.cli", name).cli(prog_name="agent")
