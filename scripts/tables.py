"""The manual's tables of routes, settings and errors.

The code gives the rows and all columns but the last, which is written on the page and kept. A new
route starts with its docstring there, and any other new row with nothing.
"""

import argparse
import ast
import difflib
import re
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from fastapi import FastAPI

from app.server import application, project
from app.server.core.errors import STATUS
from app.server.core.settings import MIB, EnvSettings, Settings
from app.server.turns.values import Feature
from app.server.turns.watching import Coordination

ROOT = Path(__file__).resolve().parents[1]
SERVER = ROOT / "tests/in_place/app/server"
TABLE = re.compile(r"(<!-- scripts/reference: (\w+).*\n\n.*\n.*\n)((?:\|.*\n)*)")


class Row(NamedTuple):
    name: str
    known: tuple[str, ...] = ()
    meaning: str = ""


def modules_with(pattern: str) -> Iterator[str]:
    """Not all can be imported here, since some need a framework."""
    for path in sorted(SERVER.rglob("*.py")):
        if re.search(pattern, path.read_text("utf-8"), re.M):
            yield ".".join(("app.server", *path.relative_to(SERVER).with_suffix("").parts))


def subclasses(base: type[Any]) -> Iterator[Any]:
    for kind in sorted(base.__subclasses__(), key=lambda it: (bool(answer_of(it)), it.__module__)):
        yield kind
        yield from subclasses(kind)


def answer_of(kind: type) -> str:
    """The store, protocol or extra that brings this class."""
    chosen = re.match(r"app\.server\.(?:stores|protocols|extras)\.(\w+)\.", kind.__module__)
    return f"`{chosen[1].replace('_', '-')}`" if chosen else ""


def routes() -> Iterator[Row]:
    # In place, project.py has no answers. Nothing is started, so nothing needs to be built.
    project.store = project.adapter = project.features = lambda *_: []
    project.COORDINATION = Coordination()
    core = application.create_app(None, settings=Settings.model_construct())
    apps = [("", core)]
    for kind in subclasses(Feature):
        if answer_of(kind) and kind.__name__.endswith("Feature"):  # the others are added by these
            app = FastAPI()
            app.state.server = core.state.server
            app.state.console = getattr(apps[-1][1].state, "console", None)  # `evals` adds to it
            kind(core.state.server).routes(app)
            apps.append((answer_of(kind), app))
    for module in set(modules_with(r"= APIRouter\(")) - sys.modules.keys():
        sys.exit(f"No feature added the routes of {module}. Turn them on in scripts/tables.py.")
    found: dict[str, Row] = {}
    for answer, app in apps:
        paths = app.openapi()["paths"]
        for path, operations in paths.items():
            if f"/v1{path}" in paths or "{name}" in path:  # the page says these once
                continue
            for method, operation in operations.items():
                name = f"`{method.upper()} {path}`"
                answers = f"{found[name].known[0]}, {answer}" if name in found else answer
                found[name] = Row(name, (answers,), operation.get("description", "").split("\n")[0])
    yield from found.values()


def default_of(field: Any) -> str:
    value = field.default
    if field.is_required():
        return "required"
    if value is None or value in ("", [], {}):
        return "unset"
    if isinstance(value, int) and value >= MIB and not value % MIB:
        return f"{value // MIB} MiB"
    return f"`{str(value).lower() if isinstance(value, bool) else value}`"


def settings() -> Iterator[Row]:
    seen = set()
    for kind in subclasses(EnvSettings):
        for name, field in kind.model_fields.items():
            variable = field.validation_alias or f"AGENT_{name.upper()}"
            if variable not in seen:
                seen.add(variable)
                yield Row(f"`{variable}`", (default_of(field),))


def errors() -> Iterator[Row]:
    """A code that is not in STATUS is raised as `(code, message, status)`."""
    codes = dict(STATUS)
    for path in sorted(SERVER.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Call(args=[ast.Constant(str(code)), _, ast.Constant(int(status))]) if (
                    code.isidentifier() and 400 <= status < 600
                ):
                    codes.setdefault(code, status)
    for code in sorted(codes, key=codes.__getitem__):
        yield Row(f"`{code}`", (str(codes[code]),))


SOURCES = {"routes": routes, "settings": settings, "errors": errors}


def refreshed(table: re.Match[str]) -> str:
    cells = [line[1:-1].split("|") for line in table[3].splitlines()]
    written = {row[0].strip(): row[-1].strip() for row in cells}
    lines = [
        " | ".join(["", row.name, *row.known, written.get(row.name) or row.meaning, ""]).strip()
        for row in SOURCES[table[2]]()
    ]
    return table[1] + "".join(f"{line}\n" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/reference", description=__doc__)
    parser.add_argument("--check", action="store_true", help="print a diff, and change nothing")
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "docs/reference")
    options = parser.parse_args()
    for module in modules_with(r"^class \w+\(\w*(Feature|Settings)\)"):
        import_module(module)
    problems = []
    for name in SOURCES:
        page = options.folder / f"{name}.md"
        old = page.read_text("utf-8")
        new, tables = TABLE.subn(refreshed, old)
        if not tables:
            problems.append(f"{page.name} has lost its table, or the comment above it.")
        for row in re.findall(r"^\| (`.+?`) .*\|  \|$", new, re.M):
            problems.append(f"{page.name}: write the last column for {row}.")
        if not options.check:
            page.write_text(new, "utf-8")
        elif new != old:
            problems.append(f"{page.name} is stale. Run scripts/reference.")
            problems += difflib.unified_diff(old.split("\n"), new.split("\n"), n=0, lineterm="")
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
