"""Every address that the server gives out has the proxy's prefix, and leads nowhere else."""

import re

import httpx2
import pytest
from fastapi import FastAPI, Request

from app.server import Settings
from app.server.protocols.a2a.routes import A2aFeature
from app.server.web import boundary
from tests.turns.in_process import make_server

HEADER = "X-Forwarded-Prefix"


def client(headers=None, mounted="", **settings):
    app = FastAPI()
    app.state.server = server = make_server(**settings)
    server.add(A2aFeature(server), app)

    @app.get("/own")
    def own(request: Request):
        return request.url_for("own").path

    boundary.install(app)
    transport = httpx2.ASGITransport(app, root_path=mounted)
    return httpx2.AsyncClient(transport=transport, base_url="http://host", headers=headers)


async def prefixes(http, sent=""):
    """What each kind of address begins with."""
    docs, schema, card, own, moved = [
        await http.get(sent + path)
        for path in ("/docs", "/openapi.json", "/.well-known/agent-card.json", "/own", "/own/?a=1")
    ]
    return {
        re.search(r"url: '(.*)/openapi.json'", docs.text)[1],
        schema.json().get("servers", [{"url": ""}])[0]["url"],
        card.json()["url"].removeprefix("http://host").removesuffix("/a2a"),
        own.json().removesuffix("/own"),
        moved.headers["location"].removesuffix("/own?a=1"),
    }


@pytest.mark.parametrize(
    ("options", "sent", "prefix"),
    [
        ({"root_path": "/bot"}, "", "/bot"),
        ({"root_path": "/bot"}, "/bot", "/bot"),
        ({"root_path": "team/bot/"}, "/team/bot", "/team/bot"),
        ({"root_path": "/o"}, "", "/o"),
        ({"root_path": "/"}, "", ""),
        ({"root_path": "/bot", "headers": {HEADER: "/other"}}, "", "/bot"),
        ({"headers": {HEADER: "/bot/"}}, "", "/bot"),
        ({"headers": {HEADER: "/user/ana@x.org/proxy:80"}}, "", "/user/ana@x.org/proxy:80"),
        ({"headers": {HEADER: "/own"}}, "", "/own"),
        ({"headers": {HEADER: "/bot"}, "mounted": "/bot"}, "/bot", "/bot"),
    ],
)
async def test_each_address_has_the_prefix(options, sent, prefix):
    assert await prefixes(client(**options), sent) == {prefix}


@pytest.mark.parametrize(
    "given",
    [
        *("//other.example", "https://other.example", "@other.example", ".other.example"),
        *("/\\other.example", "/a/../..", "/%2F", "/a?b", "/a'+alert(1)+'", "/</script>"),
        *("/é", "/a, /b", "/" + "a" * 300),
    ],
    ids=lambda given: given[:20],
)
async def test_a_header_that_is_no_plain_path_is_ignored(given):
    assert await prefixes(client({HEADER: given.encode()})) == {""}


async def test_the_header_does_not_change_the_route():
    """Or a client could reach a path that the proxy keeps closed."""
    assert (await client({HEADER: "/open"}).get("/open/own")).status_code == 404


@pytest.mark.parametrize("given", ["https://example.com/bot", "C:/Program Files/Git/bot", "/a/.."])
def test_a_setting_that_is_no_path_is_refused(given):
    with pytest.raises(ValueError, match="such as /bot"):
        Settings(root_path=given)
