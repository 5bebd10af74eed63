"""Inside someone else's application, or script, which goes on as before."""

import asyncio
import logging
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import pytest
from fastapi import FastAPI, Request, Response
from starlette.applications import Starlette

from app.server import Settings, create_app, mount, project, run_turn
from app.server.core.settings import load_settings
from app.server.extras.telemetry.feature import TelemetryFeature
from app.server.stores.cache import Cache
from app.server.stores.contract import Key
from app.server.stores.memory.store import MemoryStore
from tests.extras.services import Collector, http_server
from tests.harness import error_code
from tests.web.hosts import Unruly, answer, client, of_the_process, started


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text("IN_FILE=seen\nAGENTSERVER_HISTORY_TURNS=7\n")
    answer(monkeypatch)


def mounted(outer=None, **options):
    mount(outer := outer or FastAPI(), "/bot", app := create_app(Unruly, **options))
    return outer, app


async def ask(http, prompt, path="/bot"):
    return await http.post(f"{path}/invocations", json={"prompt": prompt})


def noting(events, name, state=None):
    @asynccontextmanager
    async def lifespan(app):
        events.append(f"{name} up")
        yield state
        events.append(f"{name} down")

    return lifespan


async def thread_name():
    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(None, lambda: threading.current_thread().name)


@pytest.mark.parametrize("kind", [FastAPI, Starlette, "handlers"])
async def test_it_runs_within_their_start_up_and_shutdown(kind):
    events = []
    if kind == "handlers":
        outer = FastAPI(on_startup=[lambda: events.append("theirs up")])
        state = None
    else:
        outer = kind(lifespan=noting(events, "theirs", state := {"pool": 1}))
    mounted(outer, lifespan=noting(events, "ours"))
    if kind == "handlers":
        outer.router.on_shutdown.append(lambda: events.append("theirs down"))
    async with outer.router.lifespan_context(outer) as given:
        assert given == state
        assert (await ask(client(outer, given), "user")).json()["result"] == "local"
    assert events == ["theirs up", "ours up", "ours down", "theirs down"]


async def test_the_process_is_as_it_was(monkeypatch):
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    monkeypatch.setattr(project, "features", lambda server: [TelemetryFeature(server)])
    with http_server(collector := Collector()) as url:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        before = of_the_process()
        outer, app = mounted()
        async with started(outer) as http:
            assert (await ask(http, "environment")).json()["result"] == "unset"
            assert of_the_process() == before
    assert app.state.server.settings.history_turns == 7
    assert [span.name for span in collector.spans] == ["turn"]


async def test_their_routes_errors_and_middleware_are_as_they_were():
    outer, _ = mounted()

    @outer.get("/ping")
    def ping(request: Request, number: int):
        return request.url_for("ping").path

    @outer.middleware("http")
    async def tag(request, call_next):
        request.state.request_id = "theirs"
        response = await call_next(request)
        response.headers["seen"] = f"{request.state.request_id} {request.app is outer}"
        return response

    async with started(outer) as http:
        assert (await http.get("/ping?number=1")).json() == "/ping"
        assert [list((await http.get(path)).json()) for path in ("/ping", "/x", "/bot/x")] == [
            ["detail"],
            ["detail"],
            ["error"],
        ]
        assert (await ask(http, "user")).headers["seen"] == "theirs True"
        assert list((await http.get("/openapi.json")).json()["paths"]) == ["/ping"]


async def test_tools_harm_nobody_and_their_own_calls_go_where_they_did():
    loop, made = asyncio.get_running_loop(), []
    outer, app = mounted()
    outer.get("/thread")(thread_name)

    def make_task(loop, work, **options):
        made.append(work)
        return asyncio.Task(work, loop=loop, **options)

    async with started(outer) as http:
        loop.set_default_executor(ThreadPoolExecutor(1, "theirs"))
        loop.set_task_factory(make_task)
        try:
            await ask(http, "stick")
            assert (await asyncio.wait_for(ask(http, "user"), 30)).json()["result"] == "local"
            assert (await http.get("/thread")).json() == await thread_name() == "theirs_0"
        finally:
            app.state.server.agent.adapter.freed.set()
        for prompt in ("exit_in_thread", "exit_in_task"):
            assert error_code(await ask(http, prompt)) == (502, "turn_failed")
        await asyncio.create_task(own := asyncio.sleep(0))
    assert own in made and loop.get_task_factory() is make_task


@pytest.mark.parametrize(("level", "is_shown"), [({}, False), ({"log_level": "debug"}, True)])
async def test_their_handlers_get_no_exception_text_of_ours(caplog, level, is_shown):
    caplog.set_level(logging.NOTSET, "app.server")  # which puts the levels back
    caplog.set_level(logging.NOTSET, "app.turn")
    outer, _ = mounted(settings=Settings(**level))
    async with started(outer) as http:
        await ask(http, "fail")
    create_app(Unruly)
    assert "ValueError" in caplog.text and "hosts.py" in caplog.text
    assert ("a prompt and a key" in repr([vars(each) for each in caplog.records])) == is_shown


@pytest.mark.filterwarnings("ignore:The `root_path` parameter")
@pytest.mark.parametrize("root_path", ["", "/api"])
async def test_each_address_has_the_prefix(root_path):
    outer, app = mounted(FastAPI(root_path=root_path))
    app.get("/own", name="own")(lambda: None)
    app.add_route("/link", lambda request: Response(request.url_for("own").path))
    async with started(outer) as http:
        paths = ("/docs", "/openapi.json", "/.well-known/agent-card.json", "/link", "/own/", "/")
        docs, schema, card, link, moved, page = [await http.get(f"/bot{path}") for path in paths]
        for address in re.findall(r'(?:src|href)="([^"#]+)"', page.text):
            assert (await http.get(page.url.join(address))).is_success
    assert {
        re.search(r"url: '(.*)/openapi.json'", docs.text)[1],
        schema.json()["servers"][0]["url"],
        card.json()["url"].removeprefix("http://127.0.0.1").removesuffix("/a2a"),
        link.text.removesuffix("/own"),
        moved.headers["location"].removesuffix("/own"),
    } == {f"{root_path}/bot"}


async def test_a_plain_mount_says_what_to_do():
    (outer := FastAPI()).mount("/bot", app := create_app(Unruly))
    async with started(outer) as http:
        replies = [await ask(http, "user"), await http.get("/bot/readiness")]
        for reply in (*replies, await ask(client(app), "user", "")):
            assert error_code(reply) == (503, "not_started")
            assert "mount(outer, path, app)" in reply.text
        async with app.router.lifespan_context(app):
            assert (await ask(http, "user")).is_success


async def test_it_can_be_mounted_twice_and_beside_another():
    outer, app = mounted()
    mount(outer, "/again", app)
    async with started(outer) as http:
        await run_turn(create_app(Unruly), "user")
        for path in ("/bot", "/again"):
            assert (await ask(http, "user", path)).json()["result"] == "local"


async def test_their_worker_can_ask_while_the_server_starts():
    asked = []

    @asynccontextmanager
    async def slowly(app):
        asked.append(asyncio.create_task(run_turn(app, "user")))
        await asyncio.sleep(0)
        yield

    outer, _ = mounted(lifespan=slowly)
    async with started(outer):
        assert (await asyncio.wait_for(asked[0], 10))["result"] == "local"


@pytest.mark.parametrize(("guest", "seen"), [(False, "seen"), (True, "unset")])
async def test_a_script_gets_back_its_loop_and_its_process(monkeypatch, guest, seen):
    answer(monkeypatch, guest)
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(1, "theirs"))
    before, names = of_the_process(), set(vars(loop))
    app = create_app(Unruly)
    assert (await run_turn(app, "environment"))["result"] == seen
    async with app.router.lifespan_context(app):
        assert (await run_turn(app, "user", user="ana"))["result"] == "ana"
        assert await thread_name() == "theirs_0"
    assert (of_the_process(), set(vars(loop))) == (before, names)


async def test_a_store_of_the_owners():
    store = MemoryStore(load_settings(Settings), Cache(8, 2**20))
    await run_turn(create_app(Unruly, store=store), "user", user="ana", session_id="a")
    assert await store.head(Key("ana", "a"))


@pytest.mark.parametrize("only", [False, True])
async def test_names_in_their_env_file_are_not_taken_in_silence(monkeypatch, caplog, only):
    answer(monkeypatch, guest=True)
    lines = ["AGENT_RETENTION_SECONDS=5", "AGENT_NAME=Ana", "PORT=3000", "AGENT_HISTORY_TURNS=2"]
    with open(".env", "a") as file:
        file.write("\n".join([*lines, f"AGENTSERVER_ONLY={only}"]))
    outer, app = mounted()
    async with started(outer):
        settings = app.state.server.settings
    assert (settings.retention_seconds, settings.port) == ((None, 8080) if only else (5, 3000))
    assert settings.history_turns == 7 and "AGENT_HISTORY_TURNS" not in os.environ
    named = re.findall(r"takes (.*) in \.env", caplog.text)
    assert named == ([] if only else ["AGENT_RETENTION_SECONDS"])
