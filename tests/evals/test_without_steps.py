"""`evals` in projects whose conversations the command cannot read."""

import pytest

from tests.harness import render


@pytest.mark.parametrize(
    ("store", "extras", "remedy", "has_route"),
    [
        ("sqlite", ("evals",), "write a case by hand", False),
        ("memory", ("console", "evals"), "Download the case from /console", True),
    ],
)
def test_cases_replay_and_adding_one_names_the_remedy(serve, store, extras, remedy, has_route):
    project = render("autogen", store, extras=extras).copy()

    added, replayed = project.run("cases", "add", "s", "--name", "x"), project.run("replay")

    assert added.returncode == 1 and remedy in added.stderr, added.stderr
    assert replayed.returncode == 0 and "1 same" in replayed.stdout, replayed.stderr
    paths = serve(project).http.get("/openapi.json").json()["paths"]
    assert ("/admin/cases/{session_id}" in paths) is has_route
