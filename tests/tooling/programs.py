"""Finds the programs that some tests need."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.harness.projects import UV


def missing(remedy):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(remedy)


def actionlint():
    return shutil.which("actionlint") or missing("Put actionlint on PATH: conda-forge has it.")


def find_python(version):
    command = [UV, "python", "find", "--no-project", "--system", version]
    if found := subprocess.run(command, capture_output=True, text=True).stdout.strip():
        return found
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    return next(pyenv.glob(f"versions/{version}.*/bin/python"), None)
