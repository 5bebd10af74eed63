# mypy: ignore-errors
"""Runs `agent replay`, and reports each of your cases as a test."""

import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from .fixtures import OUTER_ENVIRONMENT
from .subject import PACKAGE

FOLDER = Path(__file__).parents[1] / "cases"
NAMES = [*import_module(f"{PACKAGE}.server.extras.evals.files").case_files(FOLDER)]


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory, pytestconfig):
    """In a process of its own, since a case needs your settings and not those of these tests."""
    package = Path(import_module(PACKAGE).__file__).resolve().parent
    in_package = FOLDER.resolve().is_relative_to(package)
    report = tmp_path_factory.mktemp("cases") / "report.json"
    done = subprocess.run(
        [sys.executable, package, "replay", "--report", report],
        cwd=pytestconfig.invocation_params.dir if in_package else FOLDER.parents[1],
        env=OUTER_ENVIRONMENT,
        capture_output=True,
        errors="replace",
    )
    if not report.exists():
        pytest.fail(done.stderr, pytrace=False)
    return json.loads(report.read_text("utf-8"))


@pytest.mark.parametrize("name", NAMES)
def test_case(verdicts, name):
    status, told = verdicts[name]
    if status == "skipped":
        pytest.skip(told)
    if status != "same":
        pytest.fail(f"{told}\n\nIf the change is meant: agent replay --accept", pytrace=False)
