"""Lint and type-check a rendered project with its own settings."""

import subprocess
import sys

from tests.harness.projects import CACHE, clean_environment, locked


def _problems(project, *command):
    done = subprocess.run(
        [sys.executable, "-m", *map(str, command)],
        cwd=project.path,
        env=clean_environment(),
        capture_output=True,
        text=True,
    )
    return done.stdout + done.stderr if done.returncode else ""


def lint_problems(project):
    check = _problems(project, "ruff", "check", "--no-cache")
    return check + _problems(project, "ruff", "format", "--diff", "--no-cache")


def type_problems(project):
    python, cache = project.python, f"mypy-{project.python.parents[1].name}"
    with locked(cache):
        return _problems(
            project, "mypy", "--python-executable", python, "--cache-dir", CACHE / cache
        )
