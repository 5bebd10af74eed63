"""Where the template is, what it asks, and where its projects get their updates."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import yaml

from agent_server.errors import CommandError

Answers = dict[str, Any]
ANSWERS_FILE = ".copier-answers.yml"
SECOND_ANSWERS_FILE = ".copier-answers.agent-server.yml"
"""In a repository where another template has the first."""
BUNDLED = Path(__file__).with_name("bundled")
FOLDER = BUNDLED if BUNDLED.is_dir() else Path(__file__).parents[2]
"""The copy in the wheel or, in an editable install, the checkout."""


@cache
def choices() -> dict[str, list[str]]:
    """The values of each question that offers a choice."""
    questions = yaml.safe_load((FOLDER / "copier.yml").read_bytes())
    return {
        name: [
            choice["value"] if isinstance(choice, dict) else choice
            for choice in question["choices"].values()
        ]
        for name, question in questions.items()
        if isinstance(question, dict) and "choices" in question
    }


def check_choices(answers: Answers) -> None:
    """Copier checks too, but only after the user has answered the questions that come before."""
    for name, valid in choices().items():
        given = answers.get(name, [])
        for value in [given] if isinstance(given, str) else given:
            if value not in valid:
                raise CommandError(f"--{name} has no {value!r}. Choose from: {', '.join(valid)}.")


def bundled_origin() -> Answers:
    """The `_src_path` and `_commit` of the bundled copy, if it was built from a git repository."""
    installed = json.loads(distribution("copier-agent-server").read_text("direct_url.json") or "{}")
    if vcs := installed.get("vcs_info"):  # the stamp would name the installer's temporary clone
        return {"_src_path": f"git+{installed['url']}", "_commit": vcs["commit_id"]}
    stamp = BUNDLED / "origin.json"
    return json.loads(stamp.read_bytes()) if stamp.exists() else {}


def answers_file(project: Path) -> str:
    return SECOND_ANSWERS_FILE if (project / SECOND_ANSWERS_FILE).exists() else ANSWERS_FILE


def read_answers(project: Path) -> Answers:
    path = project / answers_file(project)
    try:
        answers = yaml.safe_load(path.read_bytes())
    except OSError:
        raise CommandError(
            f"{project} has no {ANSWERS_FILE}. Name the folder of a project made from the template."
        ) from None
    except yaml.YAMLError:
        answers = None
    if not isinstance(answers, dict):
        raise CommandError(f"{path} is damaged. Restore it from git.")
    return answers


def has_server(project: Path) -> bool:
    exists = (project / answers_file(project)).exists()
    return exists and {"framework", "protocols"} <= read_answers(project).keys()


def checkout() -> Path:
    """The template's repository, for its maintainers' commands."""
    for folder in (Path.cwd(), *Path.cwd().parents, FOLDER):
        if (folder / "copier.yml").is_file() and (folder / "src" / "agent_server").is_dir():
            return folder
    raise CommandError("Run this command in a clone of the template's repository.")


def copy_working_tree(root: Path, destination: Path, *more: str) -> None:
    """Outside git, Copier renders uncommitted edits and records no commit."""
    junk = shutil.ignore_patterns("__pycache__", ".*_cache", "node_modules")
    for name in ("copier.yml", "template", *more):
        if (root / name).is_dir():
            shutil.copytree(root / name, destination / name, ignore=junk)
        else:
            shutil.copy(root / name, destination)


@contextmanager
def copier_errors() -> Iterator[None]:
    from copier.errors import CopierError, InteractiveSessionError

    try:
        yield
    except InteractiveSessionError:
        raise CommandError("There is no terminal to ask questions on. Add --defaults.") from None
    except (CopierError, ValueError, OSError) as error:
        raise CommandError(str(error)) from None
