"""What `add` reads from, and writes to, a repository's lists of dependencies."""

import tomllib

import pytest

from agent_server import dependencies, repository

OURS = ["fastapi>=0.168,<1", "uvloop>=0.21; sys_platform != 'win32'"]
COMMAND = {"agent": "helpdesk.serving.server.cli:cli"}
BEFORE = '# Ours.\n[project]\nname = "helpdesk"  # café\n'
AFTER = "\n# Linting.\n[tool.ruff]\nline-length = 79\n"
LISTS = {
    "a line each": 'dependencies = [\n  # first\n  "zeta",  # why\n  "alpha>=1",\n]\n',
    "no last comma": 'dependencies = [\n    "zeta",\n    "alpha>=1"  # why\n]\n',
    "one line": 'dependencies = ["zeta", "alpha>=1"]  # why\n',
    "bracket on the last": 'dependencies = ["zeta",  # why\n                "alpha>=1"]\n',
    "a comment last": 'dependencies = [\n\t"zeta",\n\t"alpha>=1",\n\t# why\n]\n',
    "empty": "dependencies = []  # why\n",
}


@pytest.mark.parametrize("listed", LISTS.values(), ids=LISTS)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_pyproject_gains_only_the_packages_and_the_command(tmp_path, listed, encoding, newline):
    path = tmp_path / "pyproject.toml"
    path.write_text(BEFORE + listed + AFTER, encoding, newline=newline)
    theirs = tomllib.loads(BEFORE + listed)["project"]["dependencies"]

    dependencies.write(tmp_path, OURS, COMMAND)

    project, text = repository.manifest(tmp_path)["project"], path.read_text(encoding)
    assert (project["dependencies"], project["scripts"]) == (theirs + OURS, COMMAND)
    assert text.startswith(BEFORE) and AFTER in text and "# why" in text
    assert path.read_bytes() == text.replace("\n", newline).encode(encoding)

    dependencies.write(tmp_path, ["fastapi>=0.170,<1", OURS[1]], {})

    project = repository.manifest(tmp_path)["project"]
    assert project["dependencies"] == [*theirs, OURS[1], "fastapi>=0.170,<1"]
    assert "# why" in path.read_text(encoding)


def test_a_package_that_they_listed_stays_theirs(tmp_path):
    (tmp_path / "pyproject.toml").write_text(f'{BEFORE}dependencies = [\n    "{OURS[0]}",\n]\n')

    dependencies.write(tmp_path, OURS, {})
    dependencies.write(tmp_path, [], {})

    assert repository.manifest(tmp_path)["project"]["dependencies"] == [OURS[0]]


@pytest.mark.parametrize(
    ("name", "text", "encoding", "found"),
    [
        (
            "pyproject.toml",
            '[project]\ndependencies = ["Google_ADK[a2a]>=2"]',
            "utf-8-sig",
            ["adk"],
        ),
        ("pyproject.toml", '[tool.poetry.dependencies]\nlangchain = "^1"', "utf-8", ["langgraph"]),
        ("pyproject.toml", '[project]\ndependencies = ["langchain-core", "openai"]', "utf-8", []),
        ("requirements.txt", "anyio==4\r\nstrands-agents==1.70.0\r\n", "utf-16", ["strands"]),
        ("requirements.txt", "# langgraph\n-r more.txt\nagent-framework-core", "utf-8", ["maf"]),
        ("requirements.txt", "openai-agents\nautogen-ext", "utf-8", ["openai-agents", "autogen"]),
    ],
)
def test_the_framework_is_read_from_the_dependencies(tmp_path, name, text, encoding, found):
    (tmp_path / name).write_bytes(text.encode(encoding))

    assert repository.frameworks(tmp_path) == found
