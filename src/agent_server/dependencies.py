"""Keeps the server's packages in the pyproject.toml of a repository that is not the template's."""

import re
import subprocess
import sys
from codecs import BOM_UTF8
from pathlib import Path

import tomlkit
import typer
import uv

from agent_server import repository
from agent_server.errors import CommandError

MARK = "agent-server"
OURS = re.compile(rf"""^[ \t]*(["'])(.*)\1,?[ \t]*# {MARK}\n""", re.MULTILINE)
OLDEST_PYTHON = (3, 11)


def wanted(package: Path) -> list[str]:
    lines = (package / "requirements.txt").read_text("utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def are_listed(folder: Path) -> bool:
    """Whether its pyproject.toml is where its dependencies are."""
    return "dependencies" in repository.manifest(folder).get("project", {})


def refuse_clash(folder: Path, requirements: Path) -> None:
    """uv resolves with the repository's own indexes and sources, and installs nothing."""
    project = repository.manifest(folder).get("project", {})
    floor = re.search(r"(?:>=?|[~=]=)\s*(\d+)\.(\d+)", project.get("requires-python", ""))
    if floor and (int(floor[1]), int(floor[2])) < OLDEST_PYTHON:
        raise CommandError(
            f"Nothing was written. The project allows Python {floor[1]}.{floor[2]}, and the server "
            'needs 3.11. In pyproject.toml, set requires-python = ">=3.11".'
        )
    theirs = folder / ("pyproject.toml" if are_listed(folder) else "requirements.txt")
    if not theirs.is_file() or not (problem := _resolve(folder, theirs, requirements)):
        return
    if _resolve(folder, theirs) or _resolve(folder, requirements):  # as with no index in reach
        typer.echo(f"Versions were not compared, since uv could not resolve:\n{problem}", err=True)
        return
    raise CommandError(
        f"Nothing was written. {theirs.name} allows no version that the server needs. Widen or "
        f"raise what uv names here, and run this again:\n{problem}"
    )


def _resolve(folder: Path, *sources: Path) -> str:
    """Why they cannot be installed together, or nothing."""
    command = [uv.find_uv_bin(), "pip", "compile", "--quiet", "--python", sys.executable]
    done = subprocess.run(
        [*command, *map(str, sources)], cwd=folder, capture_output=True, encoding="utf-8"
    )
    return done.stderr.strip() if done.returncode else ""


def are_marked(folder: Path) -> bool:
    path = folder / "pyproject.toml"
    return path.is_file() and bool(OURS.search(path.read_text("utf-8-sig")))


def write(folder: Path, requirements: list[str], scripts: dict[str, str]) -> None:
    """Make the marked lines these. All else stays as it is, to its line ends."""
    path = folder / "pyproject.toml"
    data, text = path.read_bytes(), path.read_text("utf-8-sig")
    document = tomlkit.parse(OURS.sub(lambda line: line[0] * (line[2] in requirements), text))
    project = document["project"]
    assert isinstance(project, dict)
    listed = project["dependencies"]
    if new := [each for each in requirements if each not in listed]:
        lines = listed.as_string().split("\n")
        if len(lines) == 1 or lines[-1].strip() != "]":  # a marked line must hold nothing else
            listed.multiline(True)
        indent = re.search(r"\n([ \t]+)", listed.as_string())
        for each in new:
            listed.add_line(each, indent=indent[1] if indent else "    ", comment=MARK)
        if not re.search(r"\n\s*]$", listed.as_string()):
            listed.add_line(indent="")
    table = ""
    if "scripts" in project:
        project["scripts"].update(scripts)
    elif scripts:  # right after [project], it would part the next table from its comment
        table = "\n" + tomlkit.dumps({"project": {"scripts": scripts}})
    if (changed := tomlkit.dumps(document) + table) != text:
        encoding = "utf-8-sig" if data.startswith(BOM_UTF8) else "utf-8"
        path.write_text(changed, encoding, newline="\r\n" if b"\r\n" in data else "\n")
