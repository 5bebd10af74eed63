"""A framework that renames a private name or changes a signature stops start-up, with its version."""

import re
import subprocess

import pytest

from tests.harness import FRAMEWORKS, render
from tests.harness.projects import project_environment

BREAKING = """
import sys
from importlib import import_module
from pkgutil import resolve_name
from unittest import mock

from app.server import project
from app.server.core.errors import StartupError
from app.server.core.patches import Called

folder = "app.server.adapters." + project.PROJECT.framework.replace("-", "_")
target = next(e for e in import_module(folder + ".patches").RELIED_ON if isinstance(e, Called))
module, _, path = target.function.partition(":")
holder, _, name = path.rpartition(".")
holder = resolve_name(f"{module}:{holder}" if holder else module)
with mock.patch.object(holder, name, lambda changed: None):
    try:
        project.adapter(None, None)
    except StartupError as error:
        print(target.function, folder + ".adapter" in sys.modules, error, sep="\\n")
"""


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_it_stops_before_the_adapter_is_imported(framework):
    project = render(framework, "sqlite")
    command, variables = [project.python, "-c", BREAKING], project_environment()
    done = subprocess.run(command, cwd=project.path, env=variables, capture_output=True, text=True)

    assert done.stdout, done.stderr
    function, was_imported, error = done.stdout.splitlines()
    assert re.search(rf"with \S+ \d+\.\d+\S*: .*{re.escape(function)} takes \(changed\)", error)
    assert was_imported == "False"
