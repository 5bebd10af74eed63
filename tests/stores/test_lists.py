"""A page of sessions costs the same in a long list, and is right beside an older server."""

import asyncio
import json
import re
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

from app.server.adapters.contract import Outcome
from app.server.core.errors import StoreUnavailableError
from app.server.core.events import ToolCall
from app.server.core.settings import Settings
from app.server.sessions import lists
from app.server.sessions.formats import Attempt, Checkpoint, Failure, Head, decode, encode
from app.server.stores.contract import Change, Key
from app.server.stores.redis import store as redis_store
from app.server.stores.tags import Query, joined
from tests.harness import ROOT, new_id
from tests.harness.projects import clean_environment, scratch_folder
from tests.harness.stores import PASSWORD, Redis, store_variables
from tests.stores.storage import (
    CLASSES,
    SHARED,
    environment,
    eventually,
    opened,
    redis_client,
    sql,
    stored_bytes,
)
from tests.stores.test_opening import refusal

STATUSES = ("paused", "idle", "running")
RELEASE, WITH_LABELS = "043b50d", "028863a"
REWRITTEN = "as it reads it"


@pytest.fixture
def variables(kind, request):
    if kind != "redis":
        return store_variables(kind)
    request.addfinalizer((own := Redis("--appendonly", "no")).remove)  # to count its commands
    return own.empty_store() | {"AGENT_REDIS_ALLOW_LOSS": "true"}


def head_of(status, at, tags=()):
    head = Head(
        turn=1, tip=1, updated_at=at, checkpoints={1: Checkpoint(paused=status == "paused")}
    )
    attempt = Attempt(id="a", turn=2, started_at=at)
    if status == "running":
        head.running = attempt
    if status == "failed":
        head.last_error = Failure.of(attempt, StoreUnavailableError(), at)
    for tag in tags:
        head.tag(tag)
    return encode(head)


async def fill(store, status, times, indexed=True, tags=(), user="local"):
    async def add(at):
        head = head_of(status, at, tags)
        change = Change(head, at, flush=False, tags=joined(decode(Head, head).tags) * indexed)
        await store.commit(await store.acquire(Key(user, f"s{at}")), change, release=True)

    await asyncio.gather(*map(add, times))


async def found(store, *tags, user=None):
    return [each.key.session_id for each in await lists.tagged(store, tags, 200, None, user)]


async def in_doubt(store):
    rows = await store.tagged(Query([["no such tag"]], 999, lists.TOP, None))
    return [row.mark.session_id for row in rows]


async def listed(replica, status, limit=5):
    found, cursor = [], ""
    while cursor is not None:
        query = {"status": status, "limit": limit, "cursor": cursor}
        page = (await replica.request("GET", "/sessions", params=query)).json()
        found, cursor = found + [each["session_id"] for each in page["sessions"]], page["next"]
    return found


async def work_of(store, kind, variables, ask):
    """What the storage itself goes through for one page: steps, rows, commands or calls."""
    work = []
    await ask()  # Redis checks each write once
    with pytest.MonkeyPatch.context() as patch:
        if kind == "sqlite":
            store._reader._db.set_progress_handler(lambda: work.append(1), 1)
        elif kind == "postgres":
            sql(kind, variables, "VACUUM ANALYZE agent_sessions")

            async def explained(statement, *values, rows=store._rows):
                [[plan]] = await rows(
                    f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {statement}", *values
                )
                counts = r'"(?:Actual Rows|Rows Removed.*|Shared (?:Hit|Read) Blocks)": (\d+)'
                work.extend(map(int, re.findall(counts, plan)))
                return await rows(statement, *values)

            patch.setattr(store, "_rows", explained)
        elif kind == "redis":
            redis_client(variables).config_resetstat()
        else:

            async def traced(*arguments, page=store.tagged):
                sys.setprofile(lambda *_: work.append(1))
                try:
                    return await page(*arguments)
                finally:
                    sys.setprofile(None)

            patch.setattr(store, "tagged", traced)
        await ask()
    if kind == "redis":
        calls = redis_client(variables).info("commandstats")
        return sum(each["calls"] for each in calls.values())
    return sum(work)


@pytest.mark.parametrize("kind", ["memory", *SHARED])
async def test_a_page_costs_the_same_at_ten_times_the_sessions(start, kind, variables):
    replica, costs = await start(cache_max_sessions=9000), []
    store, common, rare = replica.store, "idle", "paused"
    asks = [partial(replica.request, "GET", f"/sessions?status={it}&limit=5") for it in STATUSES]
    # Each of the last two tags is common, and few sessions have both.
    for tags in ([], [f"status:{rare}"], ["job"], ["job", "rating:up"]):
        asks += [partial(lists.tagged, store, tags, 5, None, it) for it in (None, "local", "few")]
    await fill(store, rare, range(1, 4), tags=["job", "rating:up"])
    await fill(store, common, [4], tags=["job"], user="few")
    # With fewer, PostgreSQL's indexes would fit in one page, and then gain a level.
    for times in (range(5, 250), range(250, 2500)):
        await fill(store, common, times[::2], tags=["job"])
        await fill(store, common, times[1::2], tags=["rating:up"])
        costs.append([await work_of(store, kind, variables, ask) for ask in asks])
    assert all(0 < many <= 1.5 * few for few, many in zip(*costs, strict=True)), costs
    assert (
        await listed(replica, rare) == await found(store, "job", "rating:up") == ["s3", "s2", "s1"]
    )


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


@pytest.mark.parametrize("kind", SHARED)
async def test_sessions_in_doubt_are_read_once(start, kind, monkeypatch):
    replica = await start()
    await fill(replica.store, "paused", [1, 20], indexed=False)
    await fill(replica.store, "idle", [*range(2, 20), *range(21, 60)], indexed=False)

    async def full(*_):
        raise StoreUnavailableError

    with monkeypatch.context() as patch:
        patch.setattr(replica.store, "retag", full)
        assert await listed(replica, "paused", 1) == ["s20", "s1"]
    assert await listed(replica, "paused", 1) == ["s20", "s1"]
    assert await in_doubt(replica.store) == []
    assert len(await listed(replica, "idle")) == 57


@pytest.mark.parametrize("kind", SHARED)
async def test_tags_are_not_put_on_a_session_that_has_changed_since(kind, variables):
    async with opened(kind, variables) as store:
        await fill(store, "idle", [1, 2], indexed=False)
        rows = await store.tagged(Query([], 9, lists.TOP, None))
        await fill(store, "failed", [1], indexed=False)  # at the same time
        await store.retag(dict.fromkeys(rows, "status:idle"))
        assert await in_doubt(store) == ["s1"]


@contextmanager
def older_server(kind, variables, commit=RELEASE):
    """Gives a function by which its store writes sessions: `name=(status, time)`."""
    folder = scratch_folder()
    package = "app" if commit == RELEASE else "{{ package }}"
    command = ["git", "archive", "--prefix=app/", f"{commit}:template/{package}", "server"]
    files = subprocess.check_output(command, cwd=ROOT)
    subprocess.run(["tar", "-x"], input=files, cwd=folder, check=True)
    for package in ("app", "app/server"):
        (folder / package / "__init__.py").write_text("")
    writer = Path(__file__).with_name("released_writer.py").read_text()
    command = [sys.executable, "-c", writer, kind]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, env=clean_environment(**variables), **pipes) as old:

        def head(status, at):
            return status if status in (None, REWRITTEN) else head_of(status, at).decode()

        def write(**sessions):
            changes = {
                name: (head(status, at), at, status != "running")
                for name, (status, at) in sessions.items()
            }
            print(json.dumps(changes), file=old.stdin, flush=True)
            assert old.stdout.readline() == "done\n"

        yield write


@pytest.mark.parametrize("commit", [RELEASE, WITH_LABELS])
@pytest.mark.parametrize("kind", SHARED)
async def test_a_rollout_beside_an_older_server(start, kind, variables, commit):
    odd = 'a/"\\é'
    with older_server(kind, variables, commit) as write:
        write(s1=("paused", 1), s2=("idle", 2), s3=("idle", 3), s4=("paused", 4))
        new = await start()
        await new.server.sessions.values.update(Key("a", "b", "budgets"), lambda _: {}, 2**52)
        assert await listed(new, "paused") == ["s4", "s1"]
        assert await listed(new, "idle") == ["s3", "s2"]
        write(s1=("idle", 5), s2=("paused", 6))
        await fill(new.store, "idle", range(10, 80))  # which buries those
        assert await found(new.store, "status:paused") == ["s2", "s4"]
        assert (await listed(new, "idle", 200))[-2:] == ["s1", "s3"]
        write(**{"s4": (None, 0), odd: ("paused", 90)})
        await fill(new.store, "idle", range(100, 150), user="others")
        assert await found(new.store, "status:paused") == [odd, "s2"]
        write(**{odd: ("running", 90)})
        assert await listed(new, "running") == [odd]
        write(s3=("failed", 3), s0=("paused", 1))  # long ago, by its clock
        if kind == "redis":
            await new.store.sweep()
        assert await found(new.store, "status:failed") == ["s3"]
        assert await found(new.store, "status:paused") == ["s2", "s0"]


@pytest.mark.parametrize("kind", SHARED)
async def test_the_release_keeps_tags_and_parts_and_its_delete_leaves_none(start, kind, variables):
    sessions = (await start()).server.sessions
    async with sessions.hold(key := Key("local", "s1")) as session:
        session.head.tag("rating:up")
        session.keep("steps/1", b"text")
        await session.save({}, release=True)
    with older_server(kind, variables) as write:  # it can still start
        write(s1=(REWRITTEN, 7))
        assert await found(sessions.store, "rating:up") == ["s1"]
        stored = await sessions.read(key)
        assert await stored.parts(stored.head.kept()) == {"steps/1": b"text"}
        write(s1=(None, 0))
    if kind == "redis":
        await sessions.store.sweep()
    assert stored_bytes(kind, variables) == 0


def test_the_release_must_refuse_a_session_that_waits_for_a_role():
    assert head_of("paused", 1, ["role:manager"]).startswith(b'{"format":3,')


@pytest.mark.parametrize("kind", ["redis"])
async def test_redis_sweeps_unasked_and_when_a_user_is_erased(kind, variables, monkeypatch):
    with older_server(kind, variables) as write:
        async with opened(kind, variables) as store:
            await fill(store, "paused", [1])
            redis_client(variables).zadd("agent:label:paused:local", {"an older index": 1})
            write(s1=(None, 0))
            await store.erase_remains("local")
            assert stored_bytes(kind, variables) == 0
        monkeypatch.setattr(redis_store, "SWEEP_SECONDS", 0.01)
        async with opened(kind, variables) as store:
            await fill(store, "paused", [1])
            write(s1=(None, 0))
            await eventually(lambda: asyncio.sleep(0, not stored_bytes(kind, variables)))


@pytest.mark.parametrize("where", [*SHARED, "pgbouncer"])
async def test_replicas_that_start_together_index_an_older_store(where):
    kind, variables = where.replace("pgbouncer", "postgres"), store_variables(where)
    statuses = {f"s{at}": ("idle" if at % 100 else "paused", at) for at in range(1, 301)}
    with older_server(kind, variables) as write:
        write(**statuses)
    if kind != "redis":
        value = "INSERT INTO agent_sessions (user_id, session_id, head, updated_at) VALUES "
        sql(kind, variables, value + "('local\x1f', 'pointer', 'x', 5)")
    with environment(variables):
        stores = [CLASSES[kind](Settings(), None) for _ in range(3)]
        await asyncio.gather(*(store.open() for store in stores))
    try:
        await asyncio.gather(*map(lists.settle, stores))
        assert await in_doubt(stores[0]) == []
        assert await found(stores[1], "status:paused") == [f"s{at}00" for at in (3, 2, 1)]
    finally:
        await asyncio.gather(*(store.close() for store in stores))


@pytest.mark.parametrize("kind", ["sqlite"])
async def test_a_server_indexes_an_older_store_unasked(start, kind, variables):
    async with opened(kind, variables) as store:
        await fill(store, "idle", [1], indexed=False)
    await start()
    await eventually(
        lambda: asyncio.sleep(0, sql(kind, variables, "SELECT tags FROM agent_sessions"))
    )


@pytest.mark.parametrize("kind", ["redis"])
async def test_a_full_redis_still_lists_by_status(start, kind, variables):
    replica = await start()
    with older_server(kind, variables) as write:
        write(s1=("paused", 1), s2=("idle", 2))
    redis_client(variables).config_set("maxmemory", 1)
    assert await listed(replica, "paused") == ["s1"]


@pytest.mark.parametrize("kind", ["postgres"])
async def test_a_role_that_may_not_add_the_index_is_told_what_to_run(kind, variables):
    with older_server(kind, variables) as write:
        write(s1=("paused", 1))
    role, schema = f"r{new_id()}", sql(kind, variables, "SELECT current_schema")
    grants = f"""CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}';
        GRANT USAGE ON SCHEMA {schema} TO {role}; GRANT ALL ON ALL TABLES IN SCHEMA {schema} TO {role}"""
    sql(kind, variables, grants)
    runtime = {"AGENT_STORE_URL": variables["AGENT_STORE_URL"].replace("//agent:", f"//{role}:")}
    sql(kind, variables, re.search("ALTER TABLE.*;", await refusal(kind, runtime))[0])
    async with opened(kind, runtime) as store:
        assert await found(store, "status:paused") == ["s1"]
        assert await in_doubt(store) == []
