"""Once a delete is acknowledged, its text is in none of SQLite's files."""

import asyncio
import random
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from app.server.core.errors import ApiError
from app.server.sessions.erasure import erase
from app.server.stores.contract import Change, Key
from app.server.stores.sqlite import store as sqlite_store
from app.server.stores.sqlite import traces
from app.server.stores.tags import Mark, Query
from tests.harness import error_code
from tests.stores.storage import eventually, opened, sql, write

KEY, SECRET = Key("local", "chat"), "4111-1111"


@pytest.fixture
def kind():
    return "sqlite"


@pytest.fixture
def file(variables):
    return Path(variables["AGENT_STORE_URL"].removeprefix("sqlite:///"))


@pytest.fixture(autouse=True)
def build_that_zeroes_nothing(monkeypatch):
    """As most do. Debian's has `secure_delete` on."""

    def connect(*arguments, connect=sqlite3.connect, **options):
        db = connect(*arguments, **options)
        db.execute("PRAGMA secure_delete = OFF")
        return db

    monkeypatch.setattr(sqlite3, "connect", connect)


def holds(file, text=SECRET):
    return any(text.encode() in each.read_bytes() for each in file.parent.iterdir())


async def tell(replica):
    def work(turn):
        turn.state["card"] = f"{SECRET} " * 3000

    await replica.turn(work, user=KEY.user, session=KEY.session_id)


@pytest.mark.parametrize("what", ["session", "turn", "retention", "item", "forgotten", "memory"])
async def test_what_is_deleted_beside_another_worker(start, file, what):
    writer, one = await start(), await start()
    if what in ("session", "turn", "retention"):
        await tell(writer)
        await writer.turn(lambda turn: turn.state.clear(), user=KEY.user, session=KEY.session_id)
    else:
        await writer.put(SECRET * 1000, user=KEY.user)
    assert holds(file)
    if what == "turn":
        async with one.server.sessions.hold(KEY) as session:
            await erase(session, [1, 2])
            await session.save({}, release=True)
    elif what == "retention":
        await start(retention_seconds=0.05)
        await eventually(lambda: asyncio.sleep(0, not holds(file)))
    elif what == "forgotten":
        await one.turn(lambda turn: turn.memory.delete(turn.memory.items()[0].id), user=KEY.user)
    else:
        items = (await one.request("GET", "/memory")).json()["items"]
        path = f"/memory/{items[0]['id']}" if what == "item" else "/memory"
        path = "/sessions/chat" if what == "session" else path
        assert (await one.request("DELETE", path)).status_code == 204
    assert not holds(file)


async def chat_at_random(store, steps):
    choice, turns = random.Random(1), {}
    for step in range(steps):
        if len(turns) < 5 or choice.random() < 0.2:
            turns[f"<{step:06}>"] = 0
        name = choice.choice([*turns][-20:])
        turn = turns[name] = turns[name] + 1
        head, record, state = (name.encode() * choice.randint(4, n) for n in (110, 190, 750))
        put = {f"turn/{turn}": record, f"snapshot/{turn}": state}
        await write(store, Key("ana", name[1:-1]), head, 1, put, [f"snapshot/{turn - 1}"])
    return choice.sample([*turns], len(turns) // 2)


@pytest.mark.parametrize("page_size", [traces.PAGE_SIZE, 4096])
async def test_no_piece_is_left_by_rows_that_sqlite_moved(variables, file, monkeypatch, page_size):
    """Zeroing alone leaves a piece of about one session in fifty."""
    monkeypatch.setattr(traces, "PAGE_SIZE", page_size)
    async with opened("sqlite", variables | {"AGENT_SQLITE_SYNCHRONOUS": "normal"}) as store:
        gone, statements = await chat_at_random(store, 1500), []
        store._writer._db.set_trace_callback(statements.append)
        for name in gone:
            await store.delete(Key("ana", name[1:-1]))
        await store.scrub()
        assert [name for name in gone if holds(file, name)] == []
        assert "VACUUM" not in statements


@pytest.mark.parametrize("filed", ["with its write", "later"])
async def test_tags_push_none_of_a_head_into_a_page_that_moves(variables, file, filed):
    async with opened("sqlite", variables | {"AGENT_SQLITE_SYNCHRONOUS": "normal"}) as store:
        for size in range(10, 120):
            tags = "é" * 200 if filed != "later" else ""
            change = Change(SECRET.encode() * size, 1, tags=tags)
            await store.commit(await store.acquire(Key("ana", str(size))), change, release=True)
        if filed == "later":
            rows = await store.tagged(Query([], 200, Mark(2), None))
            await store.retag(dict.fromkeys(rows, "é" * 200))
        await store.scrub()
        data = file.read_bytes()
    pages = [data[at : at + traces.PAGE_SIZE] for at in range(0, len(data), traces.PAGE_SIZE)]
    assert {page[0] for page in pages if SECRET.encode() in page} == {0}  # overflow pages


async def test_no_piece_of_an_erased_users_name_is_left_in_a_large_file(variables, file):
    choice, users = random.Random(1), [f"<{number:04}@example.com>" for number in range(300)]
    async with opened("sqlite", variables | {"AGENT_SQLITE_SYNCHRONOUS": "normal"}) as store:
        await write(store, KEY, put={"large": bytes(33 * 2**20)})
        for at in range(1500):
            await write(store, Key(choice.choice(users), f"{at % 4}"), at=at)
        gone = set(choice.sample(users, 100))
        for key in [key async for key in store.keys() if key.user in gone]:  # noqa: SIM118
            await store.delete(key)
        # Moved rows leave a piece only now and then. A delete that zeroes nothing always does.
        gone.add(last := "<9999@example.com>")
        await write(store, Key(last, "0"))
        sql("sqlite", variables, f"DELETE FROM agent_sessions WHERE user_id = '{last}'")
        kept = [key async for key in store.keys()]  # noqa: SIM118

        async def pieces():
            await store.scrub()
            return gone & set(re.findall("<[0-9]{4}@example.com>", file.read_text("latin-1")))

        assert await pieces()
        await store.erase_remains(users[0])
        assert not await pieces()
        assert [key async for key in store.keys()] == kept  # noqa: SIM118
        assert len((await store.read(KEY, ["large"]))["large"]) == 33 * 2**20
        await store.delete(KEY)
    assert sql("sqlite", variables, "SELECT count(*) FROM agent_parts") == "0"


@pytest.mark.parametrize("version", [0, traces.CLEAN])
async def test_an_erase_with_no_room_to_rewrite_says_so(variables, monkeypatch, version):
    async with opened("sqlite", variables) as store:
        sql("sqlite", variables, f"PRAGMA user_version = {version}")
        monkeypatch.setattr(store._room, "_free", lambda: 0)
        with pytest.raises(ApiError, match="Free some of the disk"):
            await store.erase_remains("ana")
        monkeypatch.undo()
        await store.erase_remains("ana")
    assert sql("sqlite", variables, "PRAGMA user_version") == str(traces.CLEAN)


def is_in_a_moving_page(file, text):
    with closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        [[size]] = db.execute("PRAGMA page_size")
        pages = db.execute("SELECT pageno FROM dbstat WHERE pagetype != 'overflow'").fetchall()
    data = file.read_bytes()
    return any(text in data[(page - 1) * size : page * size] for (page,) in pages)


@pytest.mark.parametrize("name", ["a", "𐍈" * 220, "𐍈" * 256], ids=len)
async def test_text_of_any_length_is_only_in_pages_that_never_move(variables, file, name):
    async with opened("sqlite", variables | {"AGENT_SQLITE_SYNCHRONOUS": "normal"}) as store:
        for size in (*range(4, 4200, 97), 2043, 2044, 2045):
            text = b"SEEN".ljust(size, b"N")
            await write(store, Key(name, f"{name}{size}"), text, put={"a": text})
            assert await store.swap(Key(name, f"{name}{size}", "counters"), None, text, 1)
    assert not is_in_a_moving_page(file, b"SEEN")


async def test_the_first_start_moves_an_earlier_servers_text_there(variables, file):
    async with opened("sqlite", variables) as store:
        await write(store, KEY, put={"a": b""})
    with closing(sqlite3.connect(file)) as db:
        db.executescript("""UPDATE agent_sessions SET head = CAST('SEEN' AS BLOB);
            UPDATE agent_parts SET data = 'SEEN too'; PRAGMA user_version = 0""")
    assert is_in_a_moving_page(file, b"SEEN")
    async with opened("sqlite", variables) as store:
        assert (await store.head(KEY), await store.read(KEY, ["a"])) == (
            b"SEEN",
            {"a": b"SEEN too"},
        )
    assert not is_in_a_moving_page(file, b"SEEN")


async def test_a_delete_is_not_acknowledged_while_a_backup_pins_the_log(start, file, monkeypatch):
    monkeypatch.setattr(sqlite_store, "WAIT_SECONDS", 0)
    monkeypatch.setattr(sqlite_store, "RETRY_SECONDS", 0.05)
    await tell(one := await start())
    with closing(sqlite3.connect(file)) as backup:
        backup.executescript("BEGIN; SELECT * FROM agent_parts")
        refused = await one.request("DELETE", "/sessions/chat")
        assert (error_code(refused), "backup" in refused.text) == ((503, "store_unavailable"), True)
        await one.turn(lambda _: None)
    await eventually(lambda: asyncio.sleep(0, not holds(file)))


async def test_the_first_start_clears_what_an_earlier_server_deleted(variables, file):
    async with opened("sqlite", variables) as store:
        await write(store, KEY, SECRET.encode() * 9000)
    with closing(sqlite3.connect(file)) as db:
        db.executescript("DELETE FROM agent_sessions; PRAGMA user_version = 0")
    assert holds(file)
    async with opened("sqlite", variables):
        assert not holds(file)


async def test_turns_do_not_pay_for_it(start):
    one = await start()
    one.store.scrub = pytest.fail
    for _ in range(2):
        await tell(one)
        await one.put("fact")
    with pytest.raises(Exception, match="failed"):
        await one.turn(lambda _: 1 / 0)
