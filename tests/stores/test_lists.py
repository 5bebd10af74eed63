"""A page of sessions costs the same in a long list, and is right beside an older server."""

import asyncio
import json
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from app.server.adapters.contract import Outcome
from app.server.core.errors import StoreUnavailableError
from app.server.core.events import ToolCall
from app.server.sessions.formats import Attempt, Checkpoint, Head, encode
from app.server.stores.contract import Change, Key
from tests.harness import ROOT, new_id
from tests.harness.projects import clean_environment, scratch_folder
from tests.harness.stores import PASSWORD, Redis, store_variables
from tests.stores.storage import CLASSES, SHARED, opened, redis_client, sql, stored_bytes
from tests.stores.test_opening import refusal

STATUSES = ("paused", "idle", "running")


@pytest.fixture
def variables(kind, request):
    if kind != "redis":
        return store_variables(kind)
    request.addfinalizer((own := Redis("--appendonly", "no")).remove)  # to count its commands
    return own.empty_store() | {"AGENT_REDIS_ALLOW_LOSS": "true"}


def head_of(status, at):
    head = Head(
        turn=1, tip=1, updated_at=at, checkpoints={1: Checkpoint(paused=status == "paused")}
    )
    if status == "running":
        head.running = Attempt(id="a", turn=2, started_at=at)
    return encode(head)


async def fill(store, status, times, labelled=True):
    async def add(at):
        change = Change(head_of(status, at), at, flush=False, label=status * labelled)
        await store.commit(await store.acquire(Key("local", f"s{at}")), change, release=True)

    await asyncio.gather(*map(add, times))


async def listed(replica, status, limit=5):
    found, cursor = [], ""
    while cursor is not None:
        query = {"status": status, "limit": limit, "cursor": cursor}
        page = (await replica.request("GET", "/sessions", params=query)).json()
        found, cursor = found + [each["session_id"] for each in page["sessions"]], page["next"]
    return found


async def work_of(replica, kind, variables, status):
    """What the storage itself goes through for one page: steps, rows, commands or calls."""
    store, work = replica.store, []
    with pytest.MonkeyPatch.context() as patch:
        if kind == "sqlite":
            store._reader._db.set_progress_handler(lambda: work.append(1), 1)
        elif kind == "postgres":
            sql(kind, variables, "ANALYZE agent_sessions")

            async def explained(statement, *values, rows=store._rows):
                [[plan]] = await rows(f"EXPLAIN (ANALYZE, FORMAT JSON) {statement}", *values)
                work.extend(map(int, re.findall(r'"(?:Actual Rows|Rows Removed.*)": (\d+)', plan)))
                return await rows(statement, *values)

            patch.setattr(store, "_rows", explained)
        elif kind == "redis":
            redis_client(variables).config_resetstat()
        else:

            async def traced(*arguments, page=store.page):
                sys.setprofile(lambda *_: work.append(1))
                try:
                    return await page(*arguments)
                finally:
                    sys.setprofile(None)

            patch.setattr(store, "page", traced)
        assert (await replica.request("GET", f"/sessions?status={status}&limit=5")).is_success
    if kind == "redis":
        calls = redis_client(variables).info("commandstats")
        assert "cmdstat_zunionstore" not in calls
        return sum(each["calls"] for each in calls.values())
    return sum(work)


@pytest.mark.parametrize("common", ["idle", "paused"])
@pytest.mark.parametrize("kind", ["memory", *SHARED])
async def test_a_page_costs_the_same_at_ten_times_the_sessions(start, kind, variables, common):
    replica, costs = await start(cache_max_sessions=2000), []
    rare = "paused" if common == "idle" else "idle"
    await fill(replica.store, rare, range(1, 4))
    for times in (range(4, 100), range(100, 1000)):
        await fill(replica.store, common, times)
        costs.append([await work_of(replica, kind, variables, each) for each in STATUSES])
    assert all(0 < many <= few + 5 or many == 0 for few, many in zip(*costs, strict=True)), costs
    assert sum(costs[1]) and await listed(replica, rare) == ["s3", "s2", "s1"]


@pytest.mark.parametrize("kind", CLASSES)
async def test_a_session_is_listed_under_its_status_as_that_changes(start):
    replica, finish = await start(), asyncio.Event()

    async def statuses():
        return [status for status in STATUSES if await listed(replica, status) == ["a"]]

    await replica.turn(lambda _: None, "local", "a")
    for waiting, status in (([ToolCall("1", "pay", {})], "paused"), ([], "idle")):
        begun = asyncio.Event()

        async def run(_, begun=begun, waiting=waiting):
            begun.set()
            await finish.wait()
            return Outcome([], waiting)

        replica.run = run
        finish.clear()
        turn = asyncio.create_task(replica.turn(None, "local", "a", parent=1))
        await asyncio.wait_for(begun.wait(), 10)
        assert await statuses() == ["running"]
        finish.set()
        await turn
        assert await statuses() == [status]
    await replica.request("DELETE", "/sessions/a")
    assert await statuses() == []


@pytest.mark.parametrize("kind", ["memory", *SHARED])
async def test_sessions_with_no_label_are_read_once(start, kind, monkeypatch):
    replica = await start()
    await fill(replica.store, "paused", [1, 20], labelled=False)
    await fill(replica.store, "idle", [*range(2, 20), *range(21, 60)], labelled=False)

    async def full(*_):
        raise StoreUnavailableError

    with monkeypatch.context() as patch:
        patch.setattr(replica.store, "relabel", full)
        assert await listed(replica, "paused", 1) == ["s20", "s1"]
    assert await listed(replica, "paused", 1) == ["s20", "s1"]
    assert len(await replica.store.page("local", 99, None, label="paused")) == 2
    assert len(await listed(replica, "idle")) == 57


@pytest.mark.parametrize("kind", ["memory", *SHARED])
async def test_a_label_is_not_put_on_a_session_that_has_changed_since(start):
    store = (await start()).store
    await fill(store, "idle", [1, 2], labelled=False)
    rows = await store.page("local", 9, None, label="paused")
    changed, held = [await store.acquire(Key("local", name)) for name in ("s1", "s2")]
    await store.commit(changed, Change(head_of("paused", 3), 3), release=True)
    await store.relabel("local", dict.fromkeys(rows, "idle"))
    assert [row[1] for row in await store.page("local", 9, None, label="paused")] == ["s1", "s2"]
    await store.release(held)


@contextmanager
def released_server(kind, variables):
    """Gives a function by which 043b50d's store writes sessions: `name=(status, time)`."""
    folder = scratch_folder()
    files = subprocess.check_output(["git", "archive", "043b50d:template", "app/server"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=files, cwd=folder, check=True)
    for package in ("app", "app/server"):
        (folder / package / "__init__.py").write_text("")
    command = [
        sys.executable,
        "-c",
        Path(__file__).with_name("released_writer.py").read_text(),
        kind,
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, env=clean_environment(**variables), **pipes) as old:

        def write(**sessions):
            changes = {
                name: (status and head_of(status, at).decode(), at, status != "running")
                for name, (status, at) in sessions.items()
            }
            print(json.dumps(changes), file=old.stdin, flush=True)
            assert old.stdout.readline() == "done\n"

        yield write


@pytest.mark.parametrize("kind", SHARED)
async def test_a_rollout_beside_the_released_server(start, kind, variables):
    with released_server(kind, variables) as write:
        write(s1=("paused", 1), s2=("idle", 2), s3=("idle", 3), s4=("paused", 4))
        new = await start()
        assert await listed(new, "paused") == ["s4", "s1"]
        assert await listed(new, "idle") == ["s3", "s2"]
        write(s1=("idle", 5), s2=("paused", 6))
        await fill(new.store, "idle", range(10, 80))  # which buries those
        assert await listed(new, "paused") == ["s2", "s4"]
        assert (await listed(new, "idle", 200))[-2:] == ["s1", "s3"]
        write(s4=(None, 0), s9=("paused", 90))
        assert await listed(new, "paused") == ["s9", "s2"]
        write(s3=("running", 3))
        assert "s3" not in await listed(new, "idle", 200)
        assert kind == "redis" or await listed(new, "running") == ["s3"]
    with released_server(kind, variables) as write:  # it can still start
        write(**{f"s{at}": (None, 0) for at in (1, 2, 9, *range(10, 80))})
    assert await listed(new, "paused") == []


@pytest.mark.parametrize("kind", ["redis"])
async def test_erasing_a_user_clears_what_an_older_server_left_under_labels(kind, variables):
    async with opened(kind, variables) as store:
        await fill(store, "paused", [1])
        with released_server(kind, variables) as write:
            write(s1=(None, 0))
        await store.erase_remains("local")
    assert stored_bytes(kind, variables) == 0


@pytest.mark.parametrize("kind", ["redis"])
async def test_a_full_redis_still_lists_by_status(start, kind, variables):
    with released_server(kind, variables) as write:
        write(s1=("paused", 1), s2=("idle", 2))
    replica = await start()
    redis_client(variables).config_set("maxmemory", 1)
    assert await listed(replica, "paused") == ["s1"]


@pytest.mark.parametrize("kind", ["postgres"])
async def test_a_role_that_may_not_add_the_index_is_told_what_to_run(kind, variables):
    with released_server(kind, variables) as write:
        write(s1=("paused", 1))
    role, schema = f"r{new_id()}", sql(kind, variables, "SELECT current_schema")
    grants = f"""CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}';
        GRANT USAGE ON SCHEMA {schema} TO {role}; GRANT ALL ON ALL TABLES IN SCHEMA {schema} TO {role}"""
    sql(kind, variables, grants)
    runtime = {"AGENT_STORE_URL": variables["AGENT_STORE_URL"].replace("//agent:", f"//{role}:")}
    sql(kind, variables, re.search("ALTER TABLE.*;", await refusal(kind, runtime))[0])
    async with opened(kind, runtime) as store:
        assert len(await store.page("local", 9, None, label="paused")) == 1
