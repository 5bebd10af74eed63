"""A rendered project running as a real process, and a client for it."""

import json
import os
import re
import secrets
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import quote

import httpx2

from tests.harness import warm_start
from tests.harness.projects import CACHE, Project, locked, project_environment, scratch_folder

LIBRARIES = {
    "server": ["fastapi", "uvicorn", "typer", "httpx2", "pydantic_settings"],
    "strands": ["strands"],
    "openai-agents": ["agents"],
    "adk": ["google.adk.agents", "google.adk.runners", "google.adk.apps", "google.adk.workflow"],
    "langgraph": ["langchain.agents", "langgraph.prebuilt", "langchain_openai"],
    "autogen": ["autogen_agentchat.agents", "autogen_agentchat.teams"],
    "maf": ["agent_framework"],
    "openai": ["openai.resources"],
    "azure-openai": ["openai.resources"],
    "anthropic": ["anthropic"],
    "bedrock": ["boto3"],
    "gemini": ["google.genai"],
}
PORTS = range(20_000, 32_000)  # below those that the system hands out
NOT_READ_ON_IMPORT = re.compile(
    r"(?i)AGENT_|no_proxy|AWS_|GOOGLE_|LANGSMITH_GATEWAY|.*_(API_KEY|BASE_URL|API_BASE|ENDPOINT)$"
)


def new_id():
    return secrets.token_hex(8)


def free_port():
    """The system's own choice could go to another test process before this one's server binds it."""
    last = CACHE / "last-port"
    with locked("ports"):
        start = PORTS.index(int(last.read_text())) + 1 if last.exists() else 0
        for port in (*PORTS[start:], *PORTS[:start]):
            with suppress(OSError), socket.create_server(("127.0.0.1", port)):
                last.write_text(str(port))
                return port
    raise RuntimeError("no port is free")


def wait_for(condition, seconds=30):
    """Returns the condition's first true value. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def error_code(response):
    assert response.is_error, response.text
    return response.status_code, response.json()["error"]["code"]


class Server:
    """`agent serve` on a free port. Keyword arguments are its environment variables."""

    may_fork = False
    """Whether a plain start may be a `warm_start`. The tests allow it, and benchmarks do not."""

    def __init__(self, project, arguments=(), **variables):
        self.project = project
        self.variables = variables
        self._arguments = arguments
        self._log = scratch_folder() / "server.log"
        self._pool = ThreadPoolExecutor(64)
        self.start()

    def start(self, **changes):
        self.variables |= changes
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx2.Client(base_url=self.url, timeout=90, trust_env=False)
        with self._log.open("ab") as log:
            self.process = self._launch(log)
        try:
            wait_for(self._answers, 240)
        except BaseException:
            self.kill()
            raise

    def _launch(self, log):
        project, arguments = self.project, ["app", "serve", *self._arguments]
        given = {"cwd": project.path, "env": project_environment(PORT=self.port, **self.variables)}
        is_plain = not self._arguments and all(map(NOT_READ_ON_IMPORT.match, self.variables))
        if self.may_fork and is_plain and type(project) is Project:
            parts = "server", project.framework, project.provider
            libraries = [name for part in parts for name in LIBRARIES[part]]
            parent = project.python, libraries, project_environment()
            return warm_start.start(*parent, arguments=arguments, log=log, **given)
        command = [project.python, "-m", *arguments]
        return subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True, **given)

    def _answers(self):
        assert self.process.poll() is None, f"the server exited:\n{self.log}"
        with suppress(httpx2.TransportError):
            return self.http.get("/ping").is_success

    def kill(self):
        """kill -9, with any workers."""
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def restart(self, **changes):
        self.kill()
        self.start(**changes)

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def post(self, prompt=None, session=None, headers=None, **fields):
        body = {"prompt": prompt, "session_id": session, **fields}
        return self.http.post("/invocations", json=body, headers=headers)

    def ask(self, prompt=None, session=None, headers=None, **fields):
        """The reply of a turn that must succeed."""
        response = self.post(prompt, session, headers, **fields)
        assert response.status_code == 200, f"{response.text}\n{self.log[-4000:]}"
        return response.json()

    def stream(self, prompt=None, session=None, headers=None, **fields):
        """The frames of a streamed turn."""
        response = self.post(prompt, session, headers, stream=True, **fields)
        assert response.headers["content-type"].startswith("text/event-stream"), response.text
        lines = response.text.split("\n")
        return [json.loads(line[6:]) for line in lines if line.startswith("data: ")]

    def post_later(self, *arguments, **fields):
        """`post` in a thread. Returns a future."""
        return self._pool.submit(self.post, *arguments, **fields)

    def session(self, session, method="GET", suffix="", headers=None):
        path = f"/sessions/{quote(session, safe='')}{suffix}"
        return self.http.request(method, path, headers=headers)

    def cancel(self, session, headers=None):
        return self.session(session, "POST", "/cancel", headers)


def usage_of(model_calls):
    """A reply's `usage` after that many plain calls of the scripted model."""
    counts = {"input_tokens": 10 * model_calls, "output_tokens": 5 * model_calls}
    return counts | {"cached_input_tokens": 0, "reasoning_tokens": 0}
