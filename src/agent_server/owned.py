"""Which of a project's files an update may change. template/_parts/owned.jinja lists the owner's."""

import re
from pathlib import Path

from agent_server.errors import CommandError
from agent_server.git import git
from agent_server.template import Answers, answers_file

TEMPLATES_CODE = (
    r"{0}/|({0}/server|{0}/demo|{1}/server)/(?!.*(__pycache__|_cache)/)(.*(/|\.(py|html|js|css)))?"
)


def to_merge(before: Answers, changes: Answers) -> list[str]:
    """The owner's files that take the template's changes in this update."""
    after, package = before | changes, before.get("package", "app")
    if before.get("agent"):
        return [f"{package}/main.py"] if after["agent"] != before["agent"] else []
    files = ["AGENTS.md"]
    if after.get("store") in ("postgres", "redis"):
        files += ["compose.yaml"]
    if after.get("framework") != before.get("framework"):
        files += [f"{package}/{name}.py" for name in ("agent", "tools", "model")]
    elif after.get("provider") != before.get("provider"):
        files += [f"{package}/model.py"]
    return files


def unsaved(project: Path, answers: Answers) -> list[str]:
    """What git could not give back: ignored paths, and files whose changes it is told to overlook."""
    prefix = git(project, "rev-parse", "--show-prefix")
    options = ("--porcelain", "-z", "--ignored=matching", "--untracked-files=normal")
    status = git(project, "status", *options, "--", ".").split("\0")
    paths = [entry[3:].removeprefix(prefix) for entry in status if entry.startswith("!! ")]
    tracked = git(project, "ls-files", "-v", "-z").split("\0")
    paths += [entry[2:] for entry in tracked if entry.startswith(("h ", "s ", "S "))]
    # Left as it is, such a file would be of another version than the code around it.
    package = re.escape(answers.get("package", "app"))
    code = TEMPLATES_CODE.format(package, f"{package}/tests" if answers.get("agent") else "tests")
    if hidden := [path for path in paths if re.fullmatch(code, path)]:
        raise CommandError(
            f"Git ignores {', '.join(hidden)}, in the folders that an update replaces. Commit them "
            "with `git add --force`, or move them away."
        )
    return [path for path in paths if path != answers_file(project)]


def as_pattern(path: str) -> str:
    """For Copier's `exclude`, which is Jinja and then a line of .gitignore."""
    return "/" + re.sub(r"[\s\\*?\[{]", "?", path)
