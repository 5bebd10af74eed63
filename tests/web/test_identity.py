"""Who is served, and as whom. API keys are also used by the whole conformance suite."""

import json
from contextlib import nullcontext
from types import SimpleNamespace

import httpx2
import pytest
from fastapi import FastAPI, Request

from app.server.core.context import Caller
from app.server.core.errors import ApiError
from app.server.core.settings import Settings
from app.server.web import auth
from tests.harness import Call, error_code, new_id, render

pytestmark = pytest.mark.xdist_group("identity")
ROUTES = [
    ("POST", "/invocations"),
    ("GET", "/sessions"),
    ("GET", "/sessions/a"),
    ("DELETE", "/sessions/a"),
    ("POST", "/sessions/a/cancel"),
]


@pytest.fixture(scope="module")
def local(serve_module):
    return serve_module(render())


def answers(server, headers):
    return {
        error_code(server.http.request(*route, json={"prompt": "hi"}, headers=headers))
        for route in ROUTES
    }


def user_seen(server, model, headers):
    reply = server.ask(model.script(Call("whoami")), headers=headers)
    return json.loads(reply["tool_calls"][0]["result"])["user"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.example:8080"},
        {"X-Forwarded-For": "127.0.0.1"},
        {"X-Forwarded-Proto": "https"},
        {"Forwarded": "for=192.0.2.1"},
        {"X-Real-IP": "192.0.2.1"},
    ],
)
def test_unset_refuses_what_may_come_from_elsewhere(local, headers):
    assert answers(local, headers) == {(403, "forbidden")}
    assert "AGENT_AUTH" in local.post("hi", headers=headers).json()["error"]["message"]
    assert local.http.get("/ping", headers=headers).json()["status"] == "Healthy"
    assert local.http.get("/readiness", headers=headers).status_code == 200


@pytest.mark.parametrize("host", ["LocalHost:80", "127.0.0.1", "[::1]:8080", "[::1]"])
def test_unset_serves_loopback(local, model, host):
    assert user_seen(local, model, {"Host": host}) == "local"


@pytest.mark.parametrize(
    ("peer", "served"), [("192.0.2.7", False), ("::ffff:127.0.0.1", True), ("::1", True)]
)
async def test_unset_looks_at_the_peer(peer, served):
    scope = {
        "type": "http",
        "client": (peer, 1),
        "headers": [(b"host", b"localhost")],
        "app": FastAPI(),
    }
    try:
        caller = await auth.built_in(Settings(auth=None))(Request(scope))
    except ApiError:
        caller = None
    assert (caller is not None) is served


@pytest.mark.parametrize("origin", ["https://other.example", "null", "http://127.0.0.1:1"])
def test_a_page_of_another_origin_cannot_act(local, origin):
    assert answers(local, {"Origin": origin}) == {(403, "forbidden")}
    preflight = {"Origin": origin, "Access-Control-Request-Method": "POST"}
    assert (
        "access-control-allow-origin"
        not in local.http.options("/invocations", headers=preflight).headers
    )
    assert local.ask("hi", headers={"Origin": local.url})["turn"] == 1


def test_api_keys_and_a_listed_origin(serve, model):
    server = serve(
        render(),
        AGENT_AUTH=" API-Key ",
        AGENT_API_KEYS=" ana : k:1 , ana:k2,zoë:k3, ",
        AGENT_CORS_ORIGINS="https://App.example/, https://b.example",
    )
    for header in ("", "Bearer", "Bearer k", "Bearer k22", "Basic k2", "k2"):
        assert answers(server, {"Authorization": header}) == {(401, "unauthenticated")}
    assert server.post("hi").headers["www-authenticate"] == "Bearer"
    assert server.http.get("/readiness").status_code == 200
    users = [
        user_seen(server, model, {"Authorization": f"bearer {key}"}) for key in ("k:1", "k2", "k3")
    ]
    assert users == ["ana", "ana", "zoë"]
    listed = {"Origin": "https://app.example", "Authorization": "Bearer k2"}
    assert (
        server.post("hi", headers=listed).headers["access-control-allow-origin"] == listed["Origin"]
    )
    assert server.post("hi", headers=listed | {"Origin": "https://c.example"}).status_code == 403


def test_gateway_header(serve, model):
    server = serve(render(), AGENT_AUTH="header", AGENT_USER_HEADER="X-User")
    assert (
        user_seen(server, model, {"x-user": "zoë".encode(), "X-Forwarded-For": "192.0.2.1"})
        == "zoë"
    )
    for headers in ({}, {"X-User": ""}, httpx2.Headers([("X-User", "ana"), ("X-User", "ben")])):
        assert answers(server, headers) == {(401, "unauthenticated")}
    # The key is the pair, so no way of joining the two can collide.
    server.ask("hi", "b:c", {"X-User": "a"})
    assert server.ask("hi", "c", {"X-User": "a:b"})["turn"] == 1


def test_none_serves_all_but_lists_nothing(serve):
    server, session = serve(render(), AGENT_AUTH="none"), new_id()
    server.ask("hi", session, {"Host": "agent.example", "X-Forwarded-For": "192.0.2.1"})
    assert server.session(session).json()["turn"] == 1
    assert error_code(server.http.get("/sessions")) == (403, "forbidden")


@pytest.mark.parametrize(
    ("mode", "user", "served"),
    [
        *((mode, user, False) for mode in ("header", "jwt") for user in ("local", "webui:ana")),
        ("header", "webui2:ana", True),
        ("api-key", "local", True),
    ],
)
async def test_a_name_from_outside_cannot_be_one_that_the_server_gives(mode, user, served):
    async def authenticate(request):
        return Caller(user)

    app = FastAPI()
    settings = Settings(auth=mode, gateways="webui")
    app.state.server = SimpleNamespace(settings=settings, authenticate=authenticate)
    with nullcontext() if served else pytest.raises(ApiError, match="reserved"):
        request = Request({"type": "http", "headers": [], "app": app})
        assert (await auth.current_caller(request)).user == user
