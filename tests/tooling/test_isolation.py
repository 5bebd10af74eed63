"""What a project's own tests keep of their owner's environment."""

from tests.harness import render
from tests.harness.projects import BYTECODE, environment_with
from tests.tooling.repositories import run

LEFT = """
import os
from tests.server.fixtures import isolate
isolate()
print("left:", *sorted(name for name in os.environ if name.startswith("PORT")))
"""


def test_a_variable_that_only_begins_like_port_stays():
    project = render()
    python = environment_with(*project.requirements, "pytest")
    variables = {"PORT": "1", "PORTAL_URL": "x", "PYTHONPYCACHEPREFIX": BYTECODE}

    said = run(python, "-c", LEFT, cwd=project.path, **variables)

    assert "left: PORTAL_URL" in said.splitlines()
