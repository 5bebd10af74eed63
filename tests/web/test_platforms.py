"""What hosts send and expect, and the recipes of docs/guides/deploy.md."""

import re
import time

import boto3
import pytest
import yaml

from tests.harness import ROOT, Gate, new_id, render, wait_for

pytestmark = pytest.mark.xdist_group("platforms")
PAGE = (ROOT / "docs/guides/deploy.md").read_text()
FOUNDRY_RESERVES = re.compile(r"AGENT_.*|FOUNDRY_.*|PORT|OTEL_EXPORTER_OTLP_ENDPOINT")
USER = {"x-agent-user-id": "ana"}


def foundry_recipe():
    block = re.search(r"## Foundry hosted agents.*?```sh\n(.*?)```", PAGE, re.S)[1]
    return dict(line.split("=", 1) for line in block.splitlines())


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    return tmp_path_factory.mktemp("platforms") / "sessions.db"


@pytest.fixture(scope="module")
def server(serve_module, database):
    variables = foundry_recipe() | {"AGENTSERVER_STORE_URL": f"sqlite:///{database}"}
    return serve_module(render(store="sqlite"), AGENT_STORE_URL=None, **variables)


def test_the_foundry_recipe_sets_no_reserved_name_and_works(server, database):
    assert list(filter(FOUNDRY_RESERVES.fullmatch, foundry_recipe())) == []
    assert "AGENTSERVER_STORE_URL" in foundry_recipe() and database.exists()
    assert server.post("hi").status_code == 401
    server.ask("hi", session := new_id(), USER)
    assert server.session(session, headers={"x-agent-user-id": "bo"}).status_code == 404


def test_the_responses_page_names_no_reserved_setting_for_foundry():
    section = (
        (ROOT / "docs/reference/protocols/responses.md")
        .read_text()
        .partition("## Azure Foundry")[2]
    )
    assert "deploy.md#foundry-hosted-agents" in section
    assert re.findall(r"`(AGENT_\w+|PORT=)", section) == []


def test_the_manifest_takes_no_variables_from_services():
    manifest = yaml.safe_load(re.search(r"```yaml\n(.*?)```", PAGE, re.S)[1])
    assert manifest["spec"]["template"]["spec"]["enableServiceLinks"] is False


def test_boto3s_default_request(server, model):
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
    client = boto3.client("bedrock-agentcore", "us-east-1", endpoint_url=server.url, **keys)

    def pass_on(request, **_):
        """AgentCore's part: only the path changes."""
        assert "Content-Type" not in request.headers
        request.url = f"{server.url}/invocations"
        request.headers.update(USER)

    client.meta.events.register("before-send", pass_on)
    session, prompts = new_id() * 3, [model.script(), model.script("Hello.")]
    for prompt in prompts:
        reply = client.invoke_agent_runtime(
            agentRuntimeArn="arn:aws:bedrock-agentcore:us-east-1:123456789012:runtime/a-0123456789",
            runtimeSessionId=session,
            payload=f'{{"prompt": "{prompt}"}}'.encode(),
        )
    assert b'"Hello."' in reply["response"].read()
    assert model.prompts_seen(prompts[1]) == prompts


def test_ping_says_when_its_status_last_changed(server, model):
    def ping_a_second_later():
        now = int(time.time())
        wait_for(lambda: int(time.time()) > now)
        return server.http.get("/ping").json()

    def at_rest():
        ping = server.http.get("/ping").json()
        return ping["status"] == "Healthy" and ping

    idle = wait_for(at_rest)
    assert ping_a_second_later() == idle
    turn = server.post_later(model.script(gate := Gate()), headers=USER)
    gate.wait()
    busy = ping_a_second_later()
    server.ask("A second turn changes nothing.", headers=USER)
    assert server.http.get("/ping").json() == busy
    gate.open()
    turn.result()
    done = wait_for(at_rest)
    assert busy["status"] == "HealthyBusy"
    times = [ping["time_of_last_update"] for ping in (idle, busy, done)]
    assert times[0] < times[1] < times[2] <= time.time()
