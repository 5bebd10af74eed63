"""With HTTP_PROXY set, what is meant for this machine goes direct."""

import json
import re
import subprocess

import pytest

from app.server.core.loopback import skips_proxy
from tests.extras.services import http_server
from tests.harness import render
from tests.harness.projects import project_environment

pytestmark = pytest.mark.xdist_group("proxies")


@pytest.fixture(scope="module")
def proxied():
    """The variables for a proxy that refuses everything."""
    refusal = json.dumps({"error": {"code": "proxied", "message": "It came here."}}).encode()
    with http_server(lambda *_: (403, refusal)) as url:
        yield {"http_proxy": url, "HTTP_PROXY": url, "no_proxy": None, "NO_PROXY": None}


@pytest.fixture(scope="module")
def server(serve_module, proxied):
    return serve_module(render(), ["--demo"], **proxied)


@pytest.mark.parametrize("host", [None, "LocalHost"])
def test_chat_and_the_demos_model(server, proxied, host):
    url = ["--url", f"{host}:{server.port}"] if host else []
    done = server.project.run("chat", *url, input="hello\n", PORT=server.port, **proxied)
    assert "scripted demo model" in done.stdout


def test_only_this_machine_skips_the_proxy():
    own = ["127.0.0.2", "::1", "0.0.0.0", "agent.localhost"]
    others = ["192.0.2.1", "agent.example", "localhost.example", "notlocalhost"]
    assert [*filter(skips_proxy, own + others)] == own


def test_the_containers_health_check(server, proxied):
    dockerfile = (server.project.path / "Dockerfile").read_text()
    _, *arguments = json.loads(re.search(r"HEALTHCHECK .*? CMD (.*)", dockerfile)[1])
    variables = project_environment(PORT=server.port, **proxied)
    assert subprocess.run([server.project.python, *arguments], env=variables).returncode == 0
