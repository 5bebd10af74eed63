"""Jobs on a real SQLite file in this process, around an agent that a test steers."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx2
import pytest
from fastapi import FastAPI

from app.server import Caller, current_turn
from app.server.adapters.contract import Outcome
from app.server.cli.sessions import archive
from app.server.core.errors import ApiError, LeaseLostError, StoreUnavailableError
from app.server.core.events import Prompt
from app.server.core.settings import Settings
from app.server.extras.jobs import journal, sweeper
from app.server.extras.jobs.feature import JobsFeature
from app.server.extras.jobs.scheduler import WITH_JOBS
from app.server.extras.mcp.feature import McpFeature
from app.server.sessions.views import now
from app.server.stores.contract import Key
from app.server.stores.memory.store import MemoryStore
from app.server.stores.sqlite.store import SqliteStore
from app.server.turns.values import Feature, TurnRequest
from app.server.web import boundary
from app.server.web.server import Server
from tests.extras import mcp_in_process
from tests.extras.mcp_by_hand import tool

KEY = Key("local", "s")
shop = mcp_in_process.shop


class Worker:
    """Takes one step, then waits at `hold` if there is one, then takes another."""

    framework, filters = "steered", ()

    def __init__(self):
        self.effects, self.turns, self.hold = [], [], None

    def check_input(self, prompt):
        pass

    def check_tools(self, tools):
        pass

    async def run(self, run):
        self.tools = [tool.name for tool in run.tools]
        await current_turn().step("first", lambda: self.effects.append("first"))
        self.turns.append(current_turn())
        if self.hold:
            await self.hold.wait()
        await current_turn().step("second", lambda: self.effects.append("second"))
        run.reply.say("done")
        return Outcome([])


class Failures(Feature):
    def __init__(self):
        self.codes = []

    async def before_failure(self, session, turn, failure):
        self.codes.append(failure.code)


@pytest.fixture
def serving(tmp_path, monkeypatch):
    monkeypatch.setattr(sweeper, "SECONDS", 0.02)
    monkeypatch.setattr(sweeper, "RECOVERY_SECONDS", 0.02)

    @asynccontextmanager
    async def serving(worker, store=SqliteStore, file="a.db", extra=None):
        url = f"sqlite:///{tmp_path / file}" if store is SqliteStore else None
        settings = Settings(store_url=url, shutdown_seconds=0, lease_seconds=0.5)
        server = Server(settings, store, lambda setup: worker, coordination=WITH_JOBS)
        server.is_guest, server.app = True, FastAPI()
        server.app.state.server = server
        server.add(JobsFeature(server), server.app)
        if extra:
            server.add(extra(server), server.app)
        server.add(failures := Failures(), server.app)
        boundary.install(server.app)
        server.failures = failures.codes
        async with server.serving():
            yield server

    monkeypatch.setattr(sweeper, "GRACE_SECONDS", 0.2)
    return serving


def held():
    worker = Worker()
    worker.hold = asyncio.Event()
    return worker


def start(server, background=True, token=None, session="s", **fields):
    request = TurnRequest(Prompt.of("go"), **fields)
    return server.turns.start(Caller("local", token, {"clerk"}), session, "-", request, background)


async def until(condition):
    async with asyncio.timeout(30):
        while not await asyncio.sleep(0.005, condition()):
            pass


async def ended(server, key=KEY):
    async with asyncio.timeout(30):
        while (head := (await server.watcher.look(key)).head).running or "job" in head.tags:
            await asyncio.sleep(0.01)
    return head


async def resume(server, **headers):
    transport = httpx2.ASGITransport(server.app)
    async with httpx2.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
        return await client.post("/sessions/s/resume", headers=headers)


def test_a_restart_finds_the_job_with_its_context_and_roles(serving):
    async def scenario():
        async with serving(worker := held()) as first:
            turn = start(first, context={"plan": ["é", 1.5]})
            await until(lambda: worker.turns)
        assert (turn.handed_over, first.failures) == (True, [])
        async with serving(worker) as second:
            await until(lambda: len(worker.turns) == 2)
            assert second.turns.running(KEY).turn.caller.roles == {"clerk"}
            worker.hold.set()
            head = await ended(second)
        assert (head.turn, head.kept(), worker.effects) == (1, [], ["first", "second"])
        assert worker.turns[1].context == {"plan": ["é", 1.5]}

    asyncio.run(scenario())


def test_a_turn_that_keeps_losing_its_process_is_given_up_until_it_is_resumed(serving):
    async def scenario():
        async with serving(worker := held()) as server:
            start(server)
            for count in range(1, journal.MAX_DEATHS + 1):
                await until(lambda count=count: len(worker.turns) == count)
                server.turns.running(KEY).turn.stop(LeaseLostError())
            assert "given up" in (await ended(server)).last_error.message
            assert (len(worker.turns), server.failures) == (journal.MAX_DEATHS, ["interrupted"])
            worker.hold.set()
            assert (await resume(server)).status_code == 202
            assert ((await ended(server)).turn, worker.effects) == (1, ["first", "second"])
            assert (await resume(server)).json()["error"]["code"] == "not_resumable"

    asyncio.run(scenario())


def test_deploys_never_use_up_a_jobs_attempts(serving):
    async def scenario():
        worker = held()
        for count in range(1, journal.MAX_DEATHS + 3):
            async with serving(worker) as server:
                if count == 1:
                    start(server)
                await until(lambda count=count: len(worker.turns) == count)
        assert worker.effects == ["first"]

    asyncio.run(scenario())


@pytest.mark.parametrize(("until_then", "code"), [(60, "turn_timeout"), (-1, "interrupted")])
def test_the_time_limit_counts_from_the_first_start(serving, until_then, code):
    async def scenario():
        async with serving(worker := held()) as server:
            start(server)
            await until(lambda: worker.turns)
            jobs = server.turns.journal(KEY)
            aged = {
                "started_at": now() - 3600 * 10**6,
                "resumable_until": now() + until_then * 10**6,
            }
            await jobs._session.annotate(running=jobs.turn.attempt.model_copy(update=aged))
        async with serving(worker) as server:
            assert (await ended(server)).last_error.code == code
            assert server.failures == [code]
            worker.hold.set()
            await resume(server)
            assert ((await ended(server)).turn, worker.effects) == (1, ["first", "second"])

    asyncio.run(scenario())


def test_an_mcp_server_that_takes_the_token_makes_a_job_wait_for_its_caller(
    serving, shop, tmp_path, monkeypatch
):
    entry = {"url": shop.url, "headers": {"Authorization": "Bearer ${caller.token}"}}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"shop": entry}}))
    monkeypatch.setenv("AGENT_MCP_CONFIG", str(tmp_path / "mcp.json"))
    shop.lists(tool("refund"))

    async def scenario():
        async with serving(worker := held(), extra=McpFeature) as server:
            start(server, token="first")
            await until(lambda: worker.turns)
        worker.hold.set()
        async with serving(worker, extra=McpFeature) as server:
            assert ((await ended(server)).last_error.code, len(worker.turns)) == ("token_needed", 1)
            assert (await resume(server)).json()["error"]["code"] == "token_needed"
            await resume(server, Authorization="Bearer second")
            assert ((await ended(server)).turn, worker.tools) == (1, ["shop_refund"])
            assert worker.turns[-1].token == "second"

    asyncio.run(scenario())


def test_a_step_waits_for_the_store(serving):
    async def scenario():
        async with serving(worker := held()) as server:
            turn = start(server)
            await until(lambda: worker.turns)
            commit, refused = server.store.commit, []

            async def down(*arguments, **options):
                refused.append(worker.effects[:])
                if len(refused) <= 4:
                    raise StoreUnavailableError
                await commit(*arguments, **options)

            server.store.commit = down
            worker.hold.set()
            assert (await turn.result()).text == "done"
        assert refused[4] == ["first"]
        assert (worker.effects, len(worker.turns)) == (["first", "second"], 1)

    asyncio.run(scenario())


def test_an_imported_job_waits_for_its_caller(serving):
    """The store that it came from may have gone on with it."""

    async def scenario():
        async with serving(worker := held()) as server:
            start(server)
            await until(lambda: worker.turns)
            line = await archive.export_session(server.store, KEY)
        assert {"unsaved/job", "unsaved/step/1"} <= json.loads(line)["parts"].keys()
        async with serving(worker, file="b.db") as server:
            await archive.import_session(server.store, line)
            assert ((await ended(server)).last_error.code, len(worker.turns)) == ("interrupted", 1)
            worker.hold.set()
            await resume(server)
            assert ((await ended(server)).turn, worker.effects) == (1, ["first", "second"])

    asyncio.run(scenario())


@pytest.mark.parametrize("how", ["next turn", "retention", "damage"])
def test_a_failed_jobs_steps_go(serving, how):
    async def scenario():
        async with serving(worker := held()) as server:
            turn = start(server)
            await until(lambda: worker.turns)
            turn.stop(ApiError("turn_failed", "It failed."))
            names = (await ended(server)).kept()
            assert len(await server.store.read(KEY, names)) == 3
            worker.hold.set()
            if how == "next turn":
                await start(server, background=False).result()
            elif how == "retention":
                await server.store.expire(now(), 10)
            else:
                async with server.sessions.hold(KEY) as session:
                    session.keep(names[-1], b"damaged")
                    await session.annotate(release=True)
                assert (await resume(server)).json()["error"]["code"] == "session_corrupt"
                assert worker.effects == ["first"]
                await server.turns.delete(KEY)
            assert await server.store.read(KEY, names) == {}

    asyncio.run(scenario())


def test_a_context_that_cannot_be_saved_is_refused_before_anything_runs(serving):
    async def scenario():
        async with serving(worker := Worker()) as server:
            with pytest.raises(ApiError, match="must be JSON"):
                await start(server, context={"when": {1}}).result()
            assert (worker.effects, await server.store.head(KEY)) == ([], None)

    asyncio.run(scenario())


def test_a_store_of_one_process_runs_background_turns_as_without_the_extra(serving, caplog):
    async def scenario():
        async with serving(worker := held(), MemoryStore) as server:
            turn = start(server)
            await until(lambda: worker.turns)
            turn.stop(ApiError("shutting_down", "It stopped."))
            assert (await ended(server)).last_error.code == "shutting_down"
            assert (await resume(server)).json()["error"]["code"] == "not_resumable"

    asyncio.run(scenario())
    assert "a job ends with this one" in caplog.text
