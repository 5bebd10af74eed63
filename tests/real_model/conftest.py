import shutil
import subprocess
import sys
from contextlib import suppress

import httpx2
import pytest

from tests.harness import FRAMEWORKS, ROOT, Server, render, sampling
from tests.harness.stores import Service, store_variables
from tests.real_model.relay import relaying
from tests.tooling.programs import missing

SCRIPT = [sys.executable, ROOT / "scripts" / "local-model"]
GROUP = pytest.mark.xdist_group("real-model")


class Llama(Service):
    def prepare(self):
        done = subprocess.run([*SCRIPT, "--install"], capture_output=True, text=True)
        if done.returncode:
            (pytest.fail if shutil.which("micromamba") else missing)(done.stderr)

    def command(self):
        # Each token costs CPU, so a reply ends with its first clause. Unlike a limit on tokens,
        # this is an ordinary end, and holds whatever limit the request sets.
        stops = [part for mark in ".,:!?\n" for part in ("--reverse-prompt", mark)]
        cheap = ["--threads", 1, "--cache-reuse", 16, *stops]
        return [*SCRIPT, "--port", self.port, "--context", 1024, *cheap]

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def answers(self):
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{self.url}/health", trust_env=False).is_success


@pytest.fixture(scope="session")
def relay():
    """In front of the one llama-server, which has a context of 1,024 tokens."""
    llama = Llama()
    with relaying(llama.url) as relay:
        yield relay
    llama.remove()


@pytest.fixture(
    scope="session",
    params=[
        pytest.param(name, marks=[GROUP, *sampling.marks(name in sampling.REAL_MODEL)])
        for name in FRAMEWORKS
    ],
)
def server(request, relay):
    """The starter agent on SQLite, with no setting but the model's address."""
    model = {"OPENAI_BASE_URL": f"{relay.url}/v1", "OPENAI_API_KEY": "unused"}
    direct = {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
    project = render(request.param, "sqlite")
    server = Server(project, **model, **direct, **store_variables("sqlite"))
    yield server
    server.kill()


@pytest.fixture(autouse=True)
def nothing_recorded_yet(relay):
    relay.take()
