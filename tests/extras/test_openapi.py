"""The schema at /docs is held to what the server does, with generated requests."""

import subprocess
import sys

from tests.extras.services import bearer
from tests.harness import render

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "negative_data_rejection",
    "ignored_auth",
]


def test_the_server_keeps_to_its_schema(serve, tmp_path):
    server = serve(
        render(protocols=("ag-ui", "responses"), extras=("telemetry",)),
        AGENT_AUTH="api-key",
        AGENT_API_KEYS="ana:key",
        AGENT_METRICS_KEY="key",
    )
    server.ask("So that lists are not empty", headers=bearer("key"))
    options = ["--seed=7", "--max-examples=6", "--generation-database=none", "--no-shrink"]
    options += [
        "--phases=examples,coverage,fuzzing",
        "--suppress-health-check=all",
        "--request-timeout=90",
    ]
    options += ["--header=Authorization: Bearer key", f"--checks={','.join(CHECKS)}"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "outcome=completed" in server.log.partition("outcome=completed")[2]
