"""A team's repository, with an agent and all else that `add` must leave alone."""

from agent_server.snapshots import read_files
from tests.harness.projects import scratch_folder
from tests.tooling.repositories import commit

PACKAGE = "src/helpdesk/serving"
PYPROJECT = """\
# The help desk.
[project]
name = "helpdesk"
version = "1.0"
requires-python = ">=3.11"
dependencies = [
{listed}]

[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[tool.ruff]
line-length = 79  # as we have always had it

[tool.ruff.lint]
select = ["E", "F", "D", "ANN"]
"""
THEIRS = {
    "README.md": "# Help desk\n",
    "Dockerfile": "FROM scratch\n",
    ".gitignore": ".venv/\n__pycache__/\n.env*\nstatic/\ncore\n*.txt\nuv.lock\n",
    ".github/workflows/ci.yml": "name: ours\n",
    "app/__init__.py": '"""Another program."""\n',
    "app/main.py": '"""Not the server\'s."""\n',
    "src/helpdesk/__init__.py": '"""The help desk."""\n',
    "tests/test_ours.py": '"""Ours."""\n',
    "logo.png": "\x00\x01\x02",
}


def repository(*requirements, agent='"""Support."""\n', folder="."):
    """It is committed, and its project is in `folder`."""
    top = scratch_folder() / "help desk"
    listed = "".join(f'    "{each}",  # ours\n' for each in requirements)
    files = {"pyproject.toml": PYPROJECT.format(listed=listed), "src/helpdesk/support.py": agent}
    for name, text in (THEIRS | files).items():
        (top / folder / name).parent.mkdir(parents=True, exist_ok=True)
        (top / folder / name).write_text(text)
    commit(top)
    return (top / folder).resolve()


def outside(project, package=PACKAGE):
    """The contents of all files but the server's."""
    skipped = (f"{package}/", ".git/", ".venv/", ".copier-answers")
    return {
        path: data for path, data in read_files(project).items() if not path.startswith(skipped)
    }
