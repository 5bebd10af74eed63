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
IDLE_SECONDS = 4  # uvicorn closes a connection after 5
DONE = b'"type":"done"'
Variables = dict[str, Any]
Response = http.client.HTTPResponse


@contextmanager
def model_process() -> Iterator[Variables]:
    with subprocess.Popen(
        [sys.executable, "-m", "benchmarks.model"],
        cwd=ROOT,
        env=clean_environment(PYTHONPATH=ROOT / "tests" / "in_place"),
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
        self.headers = {"Content-Type": "application/json"}
        self._connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)
        self._used = 0.0

    def post(
        self, session: str, prompt: str, path: str = "/invocations", **fields: Any
    ) -> Response:
        body = json.dumps({"prompt": prompt, "session_id": session, "stream": True, **fields})
        return self._request("POST", path, body.encode())

    def turn(self, session: str, prompt: str = PROMPT, **fields: Any) -> Timing:
        start = time.perf_counter()
        response = self.post(session, prompt, **fields)
        first = response.readline()
        if first.startswith(b"id:"):
            first = response.readline()
        first_text = time.perf_counter() - start
        rest = response.read()
        whole = time.perf_counter() - start
        if not first.startswith(b'data: "') or DONE not in rest:
            raise RuntimeError(f"the turn failed: {first + rest!r}")
        return Timing(first_text, whole)

    def bare_turn(self, session: str) -> Timing:
        seconds = float(self.post(session, PROMPT, "/bare").read())
        return Timing(seconds, seconds)

    def ask(self, session: str, prompt: str, **fields: Any) -> str:
        return "".join(texts(self.post(session, prompt, **fields)))

    def start(self, session: str, prompt: str) -> None:
        """A background turn."""
        response = self.post(session, prompt, stream=False, background=True)
        if (body := response.read()) and response.status not in (200, 202):
            raise RuntimeError(f"the turn was refused: {body!r}")

    def join(self, session: str) -> Iterator[str]:
        return texts(self._request("GET", f"/sessions/{session}/stream"))

    def _request(self, method: str, path: str, body: bytes | None = None) -> Response:
        if time.monotonic() > self._used + IDLE_SECONDS:
            self._connection.close()
        self._connection.request(method, path, body, self.headers)
        response = self._connection.getresponse()
        self._used = time.monotonic()
        return response


def texts(response: Response) -> Iterator[str]:
    """A stream's pieces of text, as they come."""
    last = b""
    for line in response:
        last = line.strip() or last
        if line.startswith(b'data: "'):
            yield json.loads(line.removeprefix(b"data: "))
    if DONE not in last:
        raise RuntimeError(f"the turn failed: {last!r}")
