"""What can be read from a repository that has its own agent, without running any of it."""

import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import chardet

from agent_server.errors import CommandError

FRAMEWORKS = {
    "strands": r"strands-agents",
    "openai-agents": r"openai-agents",
    "adk": r"google-adk",
    "langgraph": r"langgraph|langchain|deepagents",
    "autogen": r"autogen-(agentchat|ext)",
    "maf": r"agent-framework(-[a-z-]+)?",
}
NAME = re.compile(r"^\s*([A-Za-z0-9][\w.-]*)", re.MULTILINE)
IMPORT = re.compile(rb"^[ \t]*(?:from|import) +(\.|\w+)", re.MULTILINE)
LINTERS = {
    "black": "extend-exclude = '{package}/' under [tool.black]",
    "flake8": "extend-exclude = {package} under [flake8]",
    "isort": 'extend_skip_glob = ["{package}/*"] under [tool.isort]',
    "pylint": 'ignore-paths = ["{package}"] under [tool.pylint.main]',
    "pyright": 'ignore = ["{package}"] under [tool.pyright]',
}
"""Those that read no settings from a folder below the project's, as ruff and pytest do."""


def manifest(folder: Path) -> dict[str, Any]:
    path = folder / "pyproject.toml"
    try:
        return tomllib.loads(path.read_text("utf-8-sig")) if path.is_file() else {}
    except ValueError as error:
        raise CommandError(f"Nothing was written. {path} cannot be read: {error}") from None


def frameworks(folder: Path) -> list[str]:
    """Those that it depends on."""
    names = {re.sub(r"[._]", "-", name.lower()) for name in _dependencies(folder)}
    return [
        framework
        for framework, pattern in FRAMEWORKS.items()
        if any(re.fullmatch(pattern, name) for name in names)
    ]


def _dependencies(folder: Path) -> Iterator[str]:
    settings = manifest(folder)
    project, poetry = settings.get("project", {}), settings.get("tool", {}).get("poetry", {})
    lists = [project.get("dependencies", []), *project.get("optional-dependencies", {}).values()]
    lists.append(poetry.get("dependencies", {}))
    texts = ["\n".join(each) for each in lists]
    texts += _requirements(folder)
    return (name for text in texts for name in NAME.findall(text))


def _requirements(folder: Path) -> Iterator[str]:
    """PowerShell saves the output of `pip freeze` as UTF-16."""
    for data in map(Path.read_bytes, folder.glob("requirements*.txt")):
        if encoding := chardet.detect(data)["encoding"]:
            yield data.decode(encoding, "replace")


def linters(folder: Path) -> list[str]:
    """Those of LINTERS that its settings mention."""
    names = ("pyproject.toml", "setup.cfg", "tox.ini", ".pre-commit-config.yaml", "Makefile")
    paths = filter(Path.is_file, map(folder.joinpath, names))
    texts = [path.read_text("utf-8", "replace") for path in paths]
    said = "\n".join([*texts, *_requirements(folder), *(path.name for path in folder.iterdir())])
    return [name for name in LINTERS if re.search(rf"(?<!lint\.)\b{name}(rc|config)?\b", said)]


def run_first(folder: Path, package: str, module: str) -> list[str]:
    """Each `__init__.py` around the server that imports more than Python's own modules."""
    around = [each / "__init__.py" for each in Path(package).parents[: module.count(".")]]
    found = [file for file in around if (folder / file).is_file()]
    standard = {name.encode() for name in sys.stdlib_module_names}
    imports = {file: set(IMPORT.findall((folder / file).read_bytes())) for file in found}
    return [file.as_posix() for file, names in imports.items() if names - standard]


def top_package(folder: Path, module: str) -> Path | None:
    """The folder that holds this module, if it is in a package of the repository's."""
    top, *rest = module.split(".")
    for root in (folder / "src", folder):
        if (root / top).is_dir():
            path = root.joinpath(top, *rest)
            if not (path.is_dir() or path.with_suffix(".py").is_file()):
                raise CommandError(
                    f"Nothing was written. --agent names {module}, but there is no {path}.py."
                )
            return root / top
    return None
