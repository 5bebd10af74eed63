"""An application mounts the server, and goes on running the same agent object itself."""

import shutil
import subprocess

import pytest

from app.demo.script import demo_script
from tests.harness import FRAMEWORKS, render
from tests.harness.projects import AGENTS, project_environment
from tests.harness.scripted import scripted_model


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_its_runs_are_as_before_and_no_turn_sees_them(framework):
    project = render(framework).copy()
    for file in (AGENTS / "host.py", AGENTS / "handing.py", AGENTS / framework / "own_runs.py"):
        shutil.copy(file, project.path)

    with scripted_model(demo_script, "openai") as variables:
        done = subprocess.run(
            [project.python, "host.py"],
            cwd=project.path,
            env=project_environment(OPENAI_AGENTS_DISABLE_TRACING=1, **variables),
            capture_output=True,
            text=True,
            timeout=300,
        )

    assert done.returncode == 0, done.stderr[-3000:]
    assert ("propagate_session" in done.stderr) == (framework == "maf")
