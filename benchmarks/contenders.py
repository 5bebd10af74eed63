"""Starts the servers under comparison, and times turns on them."""

import http.client
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.harness import ROOT, Server, render
from tests.harness.projects import clean_environment
from tests.harness.stores import store_variables

BASELINES = Path(__file__).parent / "baselines"
PROMPT = "Tell me something that is worth knowing about the sea, in a sentence or two."
Variables = dict[str, Any]


@contextmanager
def model_process() -> Iterator[Variables]:
    with subprocess.Popen(
        [sys.executable, "-m", "benchmarks.model"],
        cwd=ROOT,
        env=clean_environment(PYTHONPATH=ROOT / "template"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        assert process.stdout
        yield json.loads(process.stdout.readline()) | {"AGENT_MODEL": "scripted"}


def usual_project(framework: str) -> Any:
    project = render(framework).copy()
    app = project.path / "app"
    shutil.copy(
        BASELINES / f"conversation_{framework.replace('-', '_')}.py", app / "conversation.py"
    )
    shutil.copy(BASELINES / "starter_names.py", app / "server" / "__init__.py")
    shutil.copy(BASELINES / "usual.py", app / "main.py")
    (app / "__main__.py").write_text(
        "import os, uvicorn\n"
        "uvicorn.run('app.main:app', port=int(os.environ['PORT']), access_log=False)\n"
    )
    return project


@contextmanager
def running(project: Any, variables: Variables) -> Iterator[Any]:
    store = {} if "AGENT_STORE_URL" in variables else store_variables(project.store)
    server = Server(project, **(store | variables))
    try:
        yield server
    finally:
        server.kill()


@dataclass(frozen=True)
class Timing:
    first_text: float
    whole: float


class Client:
    """The standard library's client, since a richer one would add its own time to every turn."""

    def __init__(self, server: Any) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)

    def _post(self, path: str, session: str, prompt: str) -> http.client.HTTPResponse:
        body = json.dumps({"prompt": prompt, "session_id": session, "stream": True}).encode()
        self._connection.request("POST", path, body, {"Content-Type": "application/json"})
        return self._connection.getresponse()

    def turn(self, session: str, prompt: str = PROMPT) -> Timing:
        start = time.perf_counter()
        response = self._post("/invocations", session, prompt)
        first = response.readline()
        if first.startswith(b"id:"):
            first = response.readline()
        first_text = time.perf_counter() - start
        rest = response.read()
        whole = time.perf_counter() - start
        if not first.startswith(b'data: "') or b'"type":"done"' not in rest:
            raise RuntimeError(f"the turn failed: {first + rest!r}")
        return Timing(first_text, whole)

    def bare_turn(self, session: str) -> Timing:
        seconds = float(self._post("/bare", session, PROMPT).read())
        return Timing(seconds, seconds)
