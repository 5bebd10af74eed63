"""Servers whose headers name the caller."""

import asyncio
from urllib.parse import unquote

import pytest
from mcp.server.mcpserver import Context, MCPServer

from app.server import Caller
from app.server.extras.mcp import callers, connection
from tests.extras import mcp_in_process
from tests.extras.mcp_by_hand import Http, tool
from tests.extras.mcp_in_process import ANA, serving, until
from tests.extras.mcp_server import with_sessions

pytestmark = pytest.mark.xdist_group("extras-mcp-calls")
connect, shop = mcp_in_process.connect, mcp_in_process.shop
BO, CY = Caller("bo", "token-of-bo"), Caller("cy", "token-of-cy")
HEADERS = {"Authorization": "Bearer ${caller.token}", "X-User": "${caller.user}"}


def personal(server, headers=HEADERS):
    return {"url": server.url, "headers": headers}


def opened_by(shop):
    return [headers["x-user"] for method, _, headers in shop.requests if method == "initialize"]


def called_by(shop, header):
    return [headers[header] for method, _, headers in shop.requests if method == "tools/call"]


@pytest.mark.parametrize("has_sessions", [False, True])
async def test_each_call_goes_out_as_the_person_who_asked(connect, has_sessions):
    server = MCPServer("sdk", log_level="ERROR")

    @server.tool()
    async def who(context: Context) -> str:
        await asyncio.sleep(0.02)
        headers = context.request_context.request.headers
        return " ".join(headers.get(name, "-") for name in (*HEADERS, "mcp-session-id"))

    app = server.streamable_http_app()
    with serving(with_sessions(app) if has_sessions else app) as server.url:
        async with connect(shop=personal(server)) as agent:
            people = [ANA, BO, CY] * 3
            seen = await asyncio.gather(*(agent.call("shop_who", each) for each in people))
    assert [text.split()[1:3] for text in seen] == [[each.token, each.user] for each in people]
    assert len({text.split()[3] for text in seen}) == (3 if has_sessions else 1)


async def test_each_person_has_their_own_list(connect, shop):
    async with connect(shop=personal(shop)) as agent:
        assert not shop.requests
        shop.lists(tool("refund"))
        assert list(await agent.tools(ANA)) == ["shop_refund"]
        shop.lists(tool("search"))
        assert list(await agent.tools(BO)) == ["shop_search"]
        assert list(await agent.tools(ANA)) == ["shop_refund"]
    assert not shop.sessions


async def test_a_list_is_renewed_by_a_turn_and_by_nothing_else(connect, shop, monkeypatch):
    monkeypatch.setattr(connection, "CHECK_SECONDS", 0)
    monkeypatch.setattr(callers, "REFRESH_SECONDS", 20)
    async with connect(shop=personal(shop)) as agent:
        await agent.tools(ANA)
        shop.lists(tool("new"))
        for _ in range(5):
            await agent.tools(BO)
        assert sum(h["x-user"] == "ana" for m, _, h in shop.requests if m == "tools/list") == 1
        assert list(await agent.tools(ANA)) == ["shop_new"]


async def test_a_caller_with_no_token_gets_nobody_elses(connect, shop, caplog):
    async with connect(shop=personal(shop)) as agent:
        await agent.tools(ANA)
        before = len(shop.requests)
        assert not await agent.tools(Caller("ana"))
        assert len(shop.requests) == before
    assert "callers with none get no tools" in caplog.text


async def test_a_name_alone_needs_no_token_and_one_connection(connect, shop):
    async with connect(shop=personal(shop, {"X-User": "${caller.user}"})) as agent:
        for token in (None, "a", "b"):
            assert await agent.call("shop_reply", Caller("ana", token)) == "finished"
    assert opened_by(shop) == ["ana"]


async def test_no_two_users_or_tokens_share_a_session(connect, shop):
    people = [Caller("local", "a"), Caller("local", "b"), Caller("gateway:ana", "b")]
    async with connect(shop=personal(shop, {"X-Key": "${caller.token}"})) as agent:
        for each in people:
            await agent.call("shop_reply", each)
    assert called_by(shop, "x-key") == ["a", "b", "b"]
    assert len(set(called_by(shop, "mcp-session-id"))) == 3


async def test_a_refused_token_costs_only_that_persons_tools(connect, shop, caplog, monkeypatch):
    monkeypatch.setattr(callers, "REFRESH_SECONDS", 20)
    async with connect(shop=personal(shop)) as agent:
        shop.faults["initialize"] = [Http(401)]
        assert not await agent.tools(ANA)
        assert await agent.tools(BO) and await agent.tools(ANA)
    assert "is down: HTTP 401" in caplog.text and ANA.token not in caplog.text


@pytest.mark.parametrize(
    "user", ["Zoë 牛", " ana", 'a", "role": "admin', "a; role=admin", "${caller.token}", "a%40b"]
)
async def test_a_name_stays_text(connect, shop, user):
    async with connect(shop=personal(shop)) as agent:
        await agent.call("shop_reply", Caller(user, "a\r\nX-Role: admin"))
    (sent,) = called_by(shop, "x-user")
    assert unquote(sent) == user and not set(sent) & set(' ",;=$')
    assert called_by(shop, "authorization") == ["Bearer a%0D%0AX-Role:%20admin"]


async def test_usual_names_and_tokens_go_as_they_are(connect, shop):
    caller = Caller("gateway:auth0|a.b+c@example.com", "eyJ-_.a~b+/c==")
    async with connect(shop=personal(shop)) as agent:
        await agent.call("shop_reply", caller)
    assert called_by(shop, "x-user") == [caller.user]
    assert called_by(shop, "authorization") == [f"Bearer {caller.token}"]


async def test_the_longest_unused_connection_gives_way(connect, shop):
    async with connect(shop=personal(shop), AGENT_MCP_MAX_CONNECTIONS=2) as agent:
        for each in (ANA, BO, ANA, CY, ANA, BO):
            assert await agent.call("shop_reply", each) == "finished"
        await until(lambda: len(shop.sessions) == 2)
    assert opened_by(shop) == ["ana", "bo", "cy", "bo"]


async def test_ever_new_tokens_push_nobody_else_out(connect, shop):
    async with connect(shop=personal(shop), AGENT_MCP_MAX_CONNECTIONS=2) as agent:
        for each in (BO, *(Caller("ana", str(n)) for n in range(3)), BO):
            await agent.call("shop_reply", each)
    assert opened_by(shop).count("bo") == 1


async def test_a_connection_in_use_is_waited_for(connect, shop, caplog):
    async with connect(shop=personal(shop), AGENT_MCP_MAX_CONNECTIONS=1) as agent:
        slow = agent.start("shop_wait")
        await until(lambda: shop.got("tools/call"))
        later = agent.start("shop_reply", caller=BO)
        await until(lambda: "AGENT_MCP_MAX_CONNECTIONS" in caplog.text)
        assert opened_by(shop) == ["ana"]
        shop.finish.set()
        assert await agent.result(slow) == await agent.result(later) == "finished"


async def test_an_idle_connection_is_closed(connect, shop, monkeypatch):
    monkeypatch.setattr(callers, "IDLE_SECONDS", 0.01)
    async with connect(shop=personal(shop)) as agent:
        assert await agent.call("shop_reply") == "finished"
        await until(lambda: not shop.sessions)
        assert await agent.call("shop_reply") == "finished"
