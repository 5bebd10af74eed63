"""A client's duties: sessions, time limits and lists, against servers that misbehave."""

import asyncio
import logging
import random
import sys
import threading

import psutil
import pytest
from mcp.server.mcpserver import Context, Image, MCPServer

from app.server.core.errors import TurnCancelledError
from app.server.extras.mcp import connection
from tests.extras import mcp_by_hand, mcp_in_process
from tests.extras.mcp_by_hand import UNKNOWN, Http, says, tool
from tests.extras.mcp_in_process import serving, until
from tests.extras.mcp_server import with_sessions

pytestmark = pytest.mark.xdist_group("extras-mcp-calls")
connect, shop = mcp_in_process.connect, mcp_in_process.shop
PROGRAM = {"command": sys.executable, "args": ["-S", mcp_by_hand.__file__]}
MAY_HAVE_RUN, DID_NOT_RUN = "The tool may have run.", "so the tool did not run."
PNG = b"\x89PNG" + random.Random(0).randbytes(900_000)


def error(code, message, **more):
    return {"error": {"code": code, "message": message} | more}


@pytest.fixture
def often(monkeypatch):
    monkeypatch.setattr(connection, "CHECK_SECONDS", 0.02)


@pytest.fixture
def seldom(monkeypatch):
    monkeypatch.setattr(connection, "CHECK_SECONDS", 600)


@pytest.fixture(params=["stateless", "sessions"])
def sdk(request):
    """The SDK's own server, on each generation of the protocol."""
    server = MCPServer("sdk", log_level="ERROR")
    server.began, server.stopped = threading.Event(), threading.Event()

    @server.tool()
    async def photo(context: Context) -> Image:
        await context.report_progress(1)  # so that the result is an event
        return Image(data=PNG, format="png")

    @server.tool()
    async def hang() -> str:
        server.began.set()
        try:
            await asyncio.sleep(60)
        finally:
            server.stopped.set()

    @server.tool()
    async def grow(context: Context) -> str:
        server.add_tool(lambda: "new", name="grown")
        if request.param == "sessions":
            await context.session.send_tool_list_changed()
        else:
            await context.notify_tools_changed()
        return "grew"

    app = server.streamable_http_app()
    with serving(with_sessions(app) if request.param == "sessions" else app) as server.url:
        yield server


@pytest.mark.parametrize("fault", [Http(None), Http(200, says("x"), is_cut=True), Http(429)])
async def test_a_slow_call_outlasts_another_calls_failure(connect, shop, fault):
    async with connect(shop={"url": shop.url}) as agent:
        slow = agent.start("shop_wait")
        await until(lambda: shop.got("tools/call"))
        shop.faults = {"tools/call": [fault], "tools/list": [fault]}
        assert (await agent.call("shop_reply")).endswith(MAY_HAVE_RUN)
        await until(lambda: not shop.faults["tools/list"])
        assert await agent.call("shop_reply") == "finished"
        shop.finish.set()
        assert await agent.result(slow) == "finished"
        assert (len(shop.got("tools/call")), len(shop.got("initialize"))) == (3, 1)


@pytest.mark.parametrize("fault", [Http(429), Http(None), Http(404)])
async def test_a_slow_call_outlasts_a_failed_check(connect, shop, often, fault):
    async with connect(shop={"url": shop.url}) as agent:
        slow = agent.start("shop_wait")
        await until(lambda: shop.got("tools/call"))
        checks = len(shop.got("tools/list"))
        shop.faults["tools/list"] = [fault]
        await until(lambda: len(shop.got("tools/list")) > checks + 3)
        shop.finish.set()
        assert await agent.result(slow) == "finished"
        await until(lambda: len(shop.sessions) == 1)
    assert not shop.sessions


async def test_more_calls_at_once_than_a_default_pool_holds(connect, shop):
    async with connect(shop={"url": shop.url}) as agent:
        turns = [agent.start("shop_wait") for _ in range(105)]
        await until(lambda: len(shop.got("tools/call")) == 105)
        shop.finish.set()
        assert {await agent.result(turn) for turn in turns} == {"finished"}


@pytest.mark.parametrize(
    "refusal",
    [
        Http(404),
        Http(404, error(-32001, "Unknown session")),
        Http(400, error(-32000, "Bad Request: No valid session ID provided")),
    ],
)
async def test_a_call_on_a_forgotten_session_runs_once_on_a_new_one(connect, shop, refusal):
    async with connect(shop={"url": shop.url}) as agent:
        shop.sessions, shop.forgotten = set(), refusal
        calls = [agent.call("shop_reply") for _ in range(3)]
        assert await asyncio.gather(*calls) == ["finished"] * 3
        assert (len(shop.got("tools/call")), len(shop.got("initialize"))) == (3, 2)


async def test_a_session_that_only_fails_is_replaced(connect, shop, often):
    async with connect(shop={"url": shop.url}) as agent:
        shop.sessions, shop.forgotten = set(), Http(500)
        await until(lambda: len(shop.got("tools/list")) > 3 and shop.sessions)
        assert await agent.call("shop_reply") == "finished"


@pytest.mark.parametrize(
    "answer",
    [
        error(-32000, "Session not found"),
        Http(404, error(-32000, "Session not found")),
        Http(400, error(-32602, "Session terminated")),
        Http(502),
        Http(202),
        {"result": {}},
        {"result": "done"},
    ],
)
async def test_a_call_that_may_have_run_is_not_repeated_or_denied(connect, shop, answer):
    async with connect(shop={"url": shop.url}) as agent:
        shop.faults["tools/call"] = [answer, answer]
        assert (await agent.call("shop_reply")).endswith(MAY_HAVE_RUN)
        assert len(shop.got("tools/call")) == 1


async def test_a_call_that_reached_nobody_did_not_run(connect, shop):
    async with connect(shop={"url": shop.url}) as agent:
        shop.listener.shutdown()
        shop.listener.server_close()
        assert (await agent.call("shop_reply")).endswith(DID_NOT_RUN)


@pytest.mark.parametrize("status", [200, 400])
async def test_the_model_reads_why_a_call_was_refused(connect, shop, caplog, status):
    async with connect(shop={"url": shop.url}) as agent:
        refusal = error(-32602, "day must be a date", data={"got": "soon"})
        shop.faults["tools/call"] = [Http(status, refusal)]
        assert 'day must be a date {"got": "soon"}' in await agent.call("shop_reply")
    assert "soon" not in caplog.text


async def test_a_refused_key_is_not_quoted(connect, shop):
    async with connect(shop={"url": shop.url}) as agent:
        shop.faults["tools/call"] = [Http(401, error(-32000, "bad key: secret"))]
        result = await agent.call("shop_reply")
        assert "(HTTP 401)" in result and "secret" not in result


async def test_a_background_turns_call_has_that_turns_time(connect, shop):
    async with connect(shop={"url": shop.url}, AGENT_TURN_TIMEOUT_SECONDS=0.2) as agent:
        slow = agent.start("shop_wait", background=True)
        await until(lambda: shop.got("tools/call"))
        with pytest.raises(Exception, match="AGENT_TURN_TIMEOUT_SECONDS"):
            await agent.call("shop_wait")
        shop.finish.set()
        assert await agent.result(slow) == "finished"


async def test_a_call_over_its_limit_may_have_run(connect, shop):
    async with connect(shop={"url": shop.url}, AGENT_MCP_CALL_SECONDS=0.05) as agent:
        assert (await agent.call("shop_wait")).endswith(f"(TimeoutError). {MAY_HAVE_RUN}")


async def test_a_stopped_turn_cancels_its_call(connect, sdk):
    async with connect(shop={"url": sdk.url}) as agent:
        turn = agent.start("shop_hang")
        await until(sdk.began.is_set)
        turn.stop(TurnCancelledError())
        await until(sdk.stopped.is_set)


async def test_a_large_image_arrives_as_an_event(connect, sdk):
    async with connect(shop={"url": sdk.url}) as agent:
        assert (await agent.result(turn := agent.start("shop_photo"))).startswith("[Attached file")
        assert [file.size for file in turn.record.tool_files] == [len(PNG)]


async def test_a_changed_list_is_fetched_when_the_server_says_so(connect, sdk, seldom):
    async def has_grown():
        await agent.call("shop_grow")  # again, in case the first came before the stream was open
        return "shop_grown" in await agent.tools()

    async with connect(shop={"url": sdk.url}) as agent:
        await until(has_grown)
        assert await agent.call("shop_grown") == "new"


async def test_a_busy_program_is_not_restarted(connect, often, tmp_path, caplog):
    async with connect(shop=PROGRAM, AGENT_MCP_CONNECT_SECONDS=1.5) as agent:
        await until(agent.tools)
        pid = await agent.call("shop_run")
        slow = agent.start("shop_run", {"until": str(tmp_path / "go")})
        await until(lambda: caplog.text.count("is down: TimeoutError") > connection.MISSED_CHECKS)
        (tmp_path / "go").touch()
        assert await agent.result(slow) == await agent.call("shop_run") == pid


async def test_a_program_that_hangs_is_restarted(connect, often, caplog):
    caplog.set_level(logging.INFO, "app")
    async with connect(
        shop=PROGRAM, AGENT_MCP_CONNECT_SECONDS=1.5, AGENT_MCP_CALL_SECONDS=2
    ) as agent:
        await until(agent.tools)
        pid = await agent.call("shop_run")
        assert (await agent.call("shop_run", until="never")).endswith(MAY_HAVE_RUN)
        await until(lambda: caplog.text.count("is connected") == 2)
        assert not psutil.pid_exists(int(pid))
        assert (await agent.call("shop_run")).isdigit()


async def test_a_program_that_died_while_idle_costs_no_call(connect, seldom):
    async with connect(shop=PROGRAM) as agent:
        program = psutil.Process(int(await agent.call("shop_run")))
        program.kill()
        await until(lambda: not program.is_running())
        await agent.tools()
        assert int(await agent.call("shop_run")) != program.pid


async def test_a_programs_broken_letter_does_not_hang_its_call(connect):
    async with connect(shop=PROGRAM) as agent:
        assert await agent.call("shop_run", text="caf<e9>") == "caf\ufffd"
        cut = await agent.call("shop_run", text="cut <half>")
        assert cut == "cut ?" or cut.endswith(MAY_HAVE_RUN)  # newer SDKs fail the call first


def page(name, cursor=None):
    return {"tools": [tool(name)], "nextCursor": cursor}


@pytest.mark.parametrize(
    ("pages", "names"),
    [
        ({None: page("a", "1"), "1": {"tools": [], "nextCursor": "2"}, "2": page("b")}, "ab"),
        ({None: page("a", ""), "": page("b")}, "ab"),
        ({None: page("a", ""), "": page("a", "")}, "a"),
        ({None: page("a", "")}, "a"),
        ({None: page("a", "1"), "1": page("b", "1")}, "ab"),
        ({None: {"tools": [tool("a"), tool("a")]}}, "a"),
    ],
)
async def test_every_page_is_read_once(connect, shop, pages, names):
    shop.pages = pages
    async with connect(shop={"url": shop.url}, AGENT_MCP_CONNECT_SECONDS=5) as agent:
        assert list(await agent.tools()) == [f"shop_{name}" for name in names]


async def test_a_flawed_tool_costs_no_other(connect, shop, caplog):
    usable = [
        tool("empty", {}),
        {"name": "bare", "description": None},
        tool("php", {"type": "object", "properties": [], "required": None}),
        tool("output", outputSchema={"type": "array"}, annotations={"title": 1}, icons="x"),
        tool("reply", outputSchema={"type": "object", "required": ["never"]}),
    ]
    task = tool("task", execution={"taskSupport": "required"})
    shop.lists(*usable, tool("text", {"type": "string"}), task, {"title": "no name"}, None)
    async with connect(shop={"url": shop.url}) as agent:
        assert set(await agent.tools()) == {f"shop_{each['name']}" for each in usable}
        assert await agent.call("shop_reply") == await agent.call("shop_empty") == "finished"
    assert "left out 'text'" in caplog.text and "left out 'task'" in caplog.text


async def test_arguments_are_copied_to_headers_or_the_tool_is_named(connect, shop, caplog):
    def routed(name, kind):
        return tool(name, {"properties": {"region": {"type": kind, "x-mcp-header": "Region"}}})

    stateless = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    found = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
    shop.faults["server/discover"] = [{"result": stateless | found}]
    shop.pages[None] = stateless | {"tools": [routed("good", "string"), routed("bad", "number")]}
    shop.sessions.add(None)
    async with connect(shop={"url": shop.url}) as agent:
        assert list(await agent.tools()) == ["shop_good"]
        assert await agent.call("shop_good", region="west") == "finished"
    assert [h["mcp-param-region"] for name, _, h in shop.requests if "call" in name] == ["west"]
    assert "left out 'bad', as its x-mcp-header" in caplog.text


async def test_a_server_with_no_tools_is_not_down(connect, shop, caplog):
    shop.opening = shop.opening | {"capabilities": {"prompts": {}}}
    shop.faults["tools/list"] = [UNKNOWN]
    async with connect(shop={"url": shop.url}) as agent:
        assert not await agent.tools()
    assert "is down" not in caplog.text


async def test_a_later_tool_never_takes_an_earlier_ones_name(connect, shop, often, caplog):
    with mcp_by_hand.ByHand().serving() as other:
        other.lists(tool("c"))
        async with connect(shop={"url": shop.url}, shop_b={"url": other.url}) as agent:
            shop.lists(tool("b_c"), tool("own"), tool("new"))

            async def has_changed():
                return list(await agent.tools()) == ["shop_b_c", "shop_new"]

            await until(has_changed)
            await agent.call("shop_b_c")
            assert (len(other.got("tools/call")), len(shop.got("tools/call"))) == (1, 0)
    assert caplog.text.count("left out shop_own") == 1


async def test_an_argument_that_claude_refuses_goes_by_another_name(connect, shop):
    shop.lists(tool("find", {"properties": {"$top": {"type": "integer"}}, "required": ["$top"]}))
    async with connect(shop={"url": shop.url}) as agent:
        (name,) = (await agent.tools())["shop_find"].parameters["required"]
        assert name.startswith("top_")
        await agent.call("shop_find", **{name: 3})
    assert shop.got("tools/call")[0]["arguments"] == {"$top": 3}


async def test_arguments_that_json_cannot_carry_end_no_session(connect, shop):
    async with connect(shop={"url": shop.url}, local=PROGRAM) as agent:
        assert await agent.call("local_run", text="a\ud83d") == "a?"
        assert await agent.call("shop_reply", a="\ud83d", b=float("nan")) == "finished"


async def test_a_server_on_this_machine_is_not_asked_through_the_proxy(connect, shop, monkeypatch):
    with mcp_by_hand.ByHand().serving() as proxy:
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/mcp"))
        async with connect(shop={"url": shop.url}) as agent:
            assert await agent.call("shop_reply") == "finished"
    assert not proxy.requests
