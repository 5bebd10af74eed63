"""A signed request is never sent with a changed body and its old signature."""

import hashlib
import hmac
import json
import re
from urllib.parse import quote

import boto3
import httpx2
import pytest
from botocore.config import Config
from botocore.httpsession import URLLib3Session

from app.server.providers import sdks
from tests.harness import FRAMEWORKS, Call, Rules, new_id, render, sampling
from tests.providers.tickets import model_calls

ASKING = {"modelId": "claude:0", "messages": [{"role": "user", "content": [{"text": "hi"}]}]}


@pytest.fixture
def provider():
    return "bedrock"


def is_signed(request, secret="scripted"):
    """Signature Version 4, with none of AWS's code."""
    given = dict(re.findall(r"(\w+)=([^, ]+)", request.headers["authorization"]))
    scope, names = given["Credential"].partition("/")[2], given["SignedHeaders"]
    values = {name: ",".join(request.headers.getlist(name)) for name in names.split(";")}
    headers = "".join(f"{name}:{' '.join(value.split())}\n" for name, value in values.items())
    body = hashlib.sha256(request.state.body).hexdigest()
    canonical = "\n".join(["POST", quote(request.scope["raw_path"]), "", headers, names, body])
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    text = "\n".join(["AWS4-HMAC-SHA256", request.headers["x-amz-date"], scope, digest])
    key = f"AWS4{secret}".encode()
    for part in [*scope.split("/"), text]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() == given["Signature"] and scope.endswith("/us-east-1/bedrock/aws4_request")


@pytest.mark.parametrize(
    "framework", [pytest.param(f, marks=sampling.marks(f == "strands")) for f in FRAMEWORKS]
)
def test_each_attempt_is_signed_with_awscrt_installed(framework, provider, model, serve):
    project = render(framework, provider=provider)
    project = project.edited("pyproject.toml", "dependencies = [", 'dependencies = ["awscrt",')
    server, session = serve(project, **model.environment, AWS_SESSION_TOKEN="token"), new_id()
    server.ask(model.script(Call("whoami"), prompt="long " * 2000), session)
    assert server.ask(model.script("Hello.", rules=Rules(window=2000)), session)["warnings"]
    assert [is_signed(request) for request in model.requests] == [True] * 4


def new_session():
    return boto3.Session("scripted", "scripted", region_name="us-east-1")


def client_of(session, model, **config):
    url = model.environment["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"]
    return session.client("bedrock-runtime", endpoint_url=url, config=Config(proxies={}, **config))


def ask(client):
    with model_calls().begin("agent", is_helper=False):
        client.converse(**ASKING)


async def test_botocores_clients_are_read_whenever_they_were_made(model):
    def name_team(request, **_):
        request.headers.add_header("x-team", "support")

    session = new_session()
    session.events.register("before-sign.bedrock-runtime", name_team)
    early = client_of(session, model)
    sdks.install()
    for client in early, client_of(session, model), client_of(new_session(), model):
        ask(client)
    early.converse(**ASKING)
    read = [b"cachePoint" in request.state.body for request in model.requests]
    assert read == [True, True, True, False]
    assert all(map(is_signed, model.requests))
    assert model.requests[0].headers.getlist("x-team") == ["support"]
    assert URLLib3Session.send.__module__ == "botocore.httpsession"


async def test_what_an_owners_handler_signs_goes_out_as_it_is(model):
    def sign(request, **_):
        request.headers["Authorization"] = "AWS4-HMAC-SHA256 SignedHeaders=host, Signature=own"

    sdks.install()
    client = client_of(new_session(), model)
    client.meta.events.register("before-send.bedrock-runtime", sign)
    ask(client)
    [request] = model.requests
    assert json.loads(request.state.body) == {"messages": ASKING["messages"]}


@pytest.mark.parametrize(
    ("headers", "is_read"),
    [
        ({"authorization": "Bearer key"}, True),
        (
            {"authorization": "AWS4-HMAC-SHA256 Credential=a, SignedHeaders=host, Signature=1"},
            False,
        ),
        ({"authorization": 'Signature version="1",keyId="a",signature="1"'}, False),
        ({"content-digest": "sha-256=:1:"}, False),
        ({"x-signature": "1"}, False),
    ],
)
async def test_so_does_a_request_whose_signer_is_not_known(headers, is_read):
    def answer(request):
        sent.append(request.content)
        return httpx2.Response(401)

    sdks.install()
    http, sent = httpx2.AsyncClient(transport=httpx2.MockTransport(answer)), []
    with model_calls().begin("agent", is_helper=False):
        body = {"messages": [{"role": "user", "content": "hi"}]}
        await http.post("http://model.test/chat/completions", json=body, headers=headers)
    assert [b"prompt_cache_key" in each for each in sent] == [is_read]
