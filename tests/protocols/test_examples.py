"""The docs' client examples print what the docs say, against the starter agent in demo mode."""

import re
import subprocess
import sys

import pytest

from tests.harness import ROOT
from tests.harness.projects import clean_environment
from tests.protocols.clients import node_folder
from tests.protocols.projects import with_protocols

pytestmark = pytest.mark.xdist_group("protocols-examples")


@pytest.fixture(scope="module")
def demo(serve_module):
    return serve_module(with_protocols(), ["--demo"])


@pytest.mark.parametrize("page", ["ag-ui", "responses", "chat-completions"])
def test_example(demo, page, tmp_path):
    text = (ROOT / f"docs/reference/protocols/{page}.md").read_text()
    code, printed = re.findall(r"```\w+\n(.*?)```", text, re.S)[:2]
    script = node_folder() / "chat.mjs" if page == "ag-ui" else tmp_path / "chat.py"
    assert "http://127.0.0.1:8080" in code
    script.write_text(code.replace("http://127.0.0.1:8080", demo.url))
    command = ["node" if page == "ag-ui" else sys.executable, script]
    environment = clean_environment(NO_PROXY="127.0.0.1")
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (printed, "")


def test_openapi_describes_the_routes(demo):
    paths = demo.http.get("/openapi.json").json()["paths"]
    for path, required in (("/ag-ui", "threadId"), ("/responses", "input")):
        operation = paths[path]["post"]
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        assert required in schema["required"]
        assert "text/event-stream" in operation["responses"]["200"]["content"]
    assert paths["/v1/responses/{response_id}"].keys() == {"get", "delete"}
    assert "HTTPValidationError" not in str(paths["/v1/responses/{response_id}"])
