"""Behind a real nginx, with the configuration in docs/guides/deploy.md."""

import json
import os
import re
import shutil
import subprocess
from contextlib import suppress
from urllib.parse import quote

import httpx2
import pytest

from tests.extras.conftest import browser  # noqa: F401
from tests.extras.pages import send, shows
from tests.harness import ROOT, Call, Gate, free_port, new_id, render, say, wait_for
from tests.harness.files import png, upload
from tests.tooling.programs import missing

pytestmark = pytest.mark.xdist_group("nginx")
[SITE] = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/guides/deploy.md").read_text(), re.S)
TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


@pytest.fixture(scope="module")
def http(serve_module, tmp_path_factory):
    """A client whose base is nginx's /bot/."""
    program = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
    program = program or missing("Install Debian's nginx-light")
    project = render(protocols=("a2a",), extras=("chat-page",))
    server = serve_module(project, AGENT_ROOT_PATH="/bot", AGENT_AUTH="none")
    folder, address = tmp_path_factory.mktemp("nginx"), f"127.0.0.1:{free_port()}"
    site = SITE.replace(":8080;", f":{server.port};").replace("listen 80;", f"listen {address};")
    paths = "".join(f"{name}_temp_path {name};" for name in TEMPORARY)
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {}\n"
        + ("user root;" if os.geteuid() == 0 else "")
        + f"http {{ access_log off; {paths}\n{site}}}"
    )
    command = [program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    client = httpx2.Client(base_url=f"http://{address}/bot", timeout=60, trust_env=False)
    with subprocess.Popen(command) as nginx, client:

        def answers():
            assert nginx.poll() is None
            with suppress(httpx2.TransportError):
                return client.get("/ping")

        try:
            wait_for(answers)
            yield client
        finally:
            nginx.terminate()


def test_a_stream_arrives_as_it_is_written_and_can_be_rejoined(http, model):
    prompt = model.script(say("So far.", Call("list_notes")), gate := Gate(), "The rest.")
    body = {"prompt": prompt, "session_id": f"é//{new_id()}?/stream", "stream": True}
    path = f"/sessions/{quote(body['session_id'], safe='')}"
    with http.sse("/invocations", method="POST", json=body) as events:
        last = next(event for event in events if '"tool_result"' in event.data)
    with http.sse(f"{path}/stream", headers={"Last-Event-ID": last.id}) as events:
        assert http.get(path).json()["running"]["prompt"] == prompt
        gate.open()
        *texts, done = (event.json() for event in events)
    assert ("".join(texts).strip(), done["type"]) == ("The rest.", "done")


def test_an_upload_of_10_mb(http):
    photos = [png(2_500_000) for _ in range(3)]
    body = {"session_id": new_id(), "files": [upload("a.png", photo) for photo in photos]}
    assert len(json.dumps(body)) > 10_000_000
    http.post("/invocations", json=body).raise_for_status()
    path = f"/sessions/{body['session_id']}"
    files = http.get(path).json()["messages"][0]["files"]
    assert [http.get(f"{path}/files/{file['id']}").content for file in files] == photos


def test_each_address_leads_back_through_the_proxy(http):
    assert "'/bot/openapi.json'" in http.get("/docs").text
    assert http.get("/openapi.json").json()["servers"] == [{"url": "/bot"}]
    assert http.get("/.well-known/agent-card.json").json()["url"] == f"{http.base_url}a2a"
    followed = http.post("/invocations/", json={"prompt": "hi"}, follow_redirects=True)
    assert (followed.url, followed.json()["turn"]) == (f"{http.base_url}invocations", 1)


def test_the_chat_page(http, browser):  # noqa: F811
    page = browser.new_page()
    page.goto(str(http.base_url).rstrip("/"))
    send(page, "hello")
    shows(page, "hello", "re: hello")
