"""The root's mypy leaves out the template. This is the check of it that is quick enough for --quick."""

from tests.harness import render
from tests.harness.checks import type_problems


def test_the_server_passes_strict_mypy(pytestconfig):
    framework = pytestconfig.getoption("framework") or "strands"
    protocols = ("ag-ui", "responses", "chat-completions", "a2a")
    extras = (
        "chat-page",
        "console",
        "documents",
        "evals",
        "jobs",
        "jwt",
        "mcp",
        "memory",
        "summaries",
        "telemetry",
    )

    assert type_problems(render(framework, "sqlite", protocols=protocols, extras=extras)) == ""
