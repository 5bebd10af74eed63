"""Sessions are found by their tags across users, and features keep parts in them, on every store."""

import asyncio
import json
import random

import pytest

from app.server.cli.sessions.archive import export_session, import_session
from app.server.core.errors import ApiError, LeaseLostError
from app.server.core.settings import Settings
from app.server.sessions import lists
from app.server.sessions.formats import Head, encode
from app.server.sessions.repository import Sessions
from app.server.stores.cache import Cache
from app.server.stores.contract import Key
from app.server.stores.memory.store import MemoryStore
from app.server.stores.tags import Mark
from tests.stores.storage import CLASSES, SHARED, opened, stored_bytes, write

KEY = Key("ana", "chat")
every_store = pytest.mark.parametrize("kind", CLASSES)


@pytest.fixture
async def sessions(kind, variables):
    async with opened(kind, variables) as store:
        yield Sessions(Settings(max_session_bytes=5000), store, Cache(100, 2**20))


async def save(sessions, key, *tags, agent=""):
    async with sessions.hold(key) as session:
        session.head.assign(agent)
        for tag in tags:
            session.head.tag(tag.lstrip("-"), on=not tag.startswith("-"))
        await session.save({}, release=True)


async def names(sessions, *tags, limit=50, user=None):
    found, before = [], None
    while page := await sessions.tagged(tags, limit, before, user):
        assert len(page) <= limit
        found += [f"{each.key.user}/{each.key.session_id}" for each in page]
        before = lists.position_of(page[-1].cursor)
    return found


@every_store
async def test_sessions_are_found_by_all_their_tags(sessions):
    await save(sessions, Key("ana", "1"), "job", "role:a b", agent="billing")
    await save(sessions, Key("bo", "1"), "job")
    await save(sessions, Key("ana", "2"), "role:é%")
    await sessions.values.update(Key("ana", "v", "signals"), lambda _: {"a": 1})
    assert await names(sessions, limit=2) == ["ana/2", "bo/1", "ana/1"]
    assert await names(sessions, "job", "status:idle", limit=1) == ["bo/1", "ana/1"]
    assert await names(sessions, "job", "agent:") == ["bo/1"]
    assert await names(sessions, "job", user="ana") == ["ana/1"]
    assert await names(sessions, ("role:a b", "role:é%"), user="ana", limit=1) == ["ana/2", "ana/1"]
    for nothing in ("role:a", "jo", "a\0", "job\nrole:a b", "\ud800", ()):
        assert await names(sessions, nothing) == []
    assert await names(sessions, user="ana\x1fsignals") == await names(sessions, user="") == []
    await save(sessions, Key("ana", "1"), "-job")
    await sessions.delete(Key("ana", "2"))
    assert await names(sessions, "job") == ["bo/1"]
    assert await names(sessions) == ["ana/1", "bo/1"]


@pytest.mark.parametrize("kind", ["memory", *SHARED])
async def test_pages_neither_skip_nor_repeat_sessions_of_one_moment(sessions):
    keys = sorted(Key(user, name) for user in ("a", "a b", "B", "é") for name in ("1", "1 ", "z"))
    for key in keys:
        await write(sessions.store, key, encode(Head(updated_at=5)), 5)
    for _ in range(2):  # in doubt, and then settled
        assert await names(sessions, limit=5) == [f"{u}/{name}" for u, name, _ in reversed(keys)]
    assert await sessions.tagged([], 5, Mark(5)) == []


@every_store
async def test_a_session_with_very_many_tags_or_a_damaged_head_is_still_found(sessions):
    rng = random.Random(0)
    long = Key(*("".join(chr(rng.randrange(0x20000, 0x2A000)) for _ in range(256)) for _ in "ab"))
    await save(sessions, long, *(f"role:{rng.randbytes(30).hex()}" for _ in range(30)), "job")
    await write(sessions.store, KEY, b"damaged")
    assert [each.key for each in await sessions.tagged(["job"], 5)] == [long]
    assert [each.is_readable for each in await sessions.tagged([], 5)] == [True, False]


@every_store
async def test_tags_and_parts_go_with_an_annotation_and_nothing_else_does(sessions):
    await save(sessions, KEY)
    async with sessions.hold(KEY) as session:
        session.head.notes["protocol"] = "for the commit"
        session.head.tag("job")
        session.keep("steps/0", b"x" * 9000)  # more than the session may hold
        session.keep("rating", b"up")
        await session.annotate()
        [found] = await sessions.tagged(["job"], 5)
        assert found.head.kept() == ["steps/0", "rating"] and "protocol" not in found.head.notes
        session.keep("steps/1", b"y" * 9000)
        session.discard("rating")
        await session.save({"turn/0": b"{}"}, release=True)
    stored = await sessions.read(KEY)
    assert stored.head.kept("steps/") == stored.head.kept() == ["steps/0", "steps/1"]
    assert list(await stored.parts(["steps/1", "rating"])) == ["steps/1"]


@pytest.mark.parametrize("kind", ["sqlite"])
async def test_a_part_kept_during_a_write_goes_with_the_next(sessions):
    async with sessions.hold(KEY) as session:
        session.keep("a", b"old")
        writing = asyncio.create_task(session.annotate())
        await asyncio.sleep(0)
        session.keep("a", b"new")
        session.keep("b", b"b")
        await writing
        await session.annotate()
        assert await session.parts(["a", "b"]) == {"a": b"new", "b": b"b"}
        session.keep("c", b"c")
        session.head.tag("job")
        session.revert()
        await session.annotate()
        assert not await session.parts(["c"]) and not await names(sessions, "job")
        await sessions.store.release(session._lease)
        session.keep("d", b"d")
        with pytest.raises(LeaseLostError):
            await session.annotate()
        assert not await session.parts(["d"])


@pytest.mark.parametrize("kind", [*SHARED, "agentcore"])
@pytest.mark.parametrize("how", ["delete", "expire"])
async def test_they_leave_with_the_session_and_come_back_on_import(sessions, kind, variables, how):
    async with sessions.hold(KEY) as session:
        session.head.tag("job")
        session.keep("steps/7", b"\xff")
        await session.save({}, release=True)
    assert await names(sessions, "job") == ["ana/chat"]
    line = await export_session(sessions.store, KEY)
    await (sessions.delete(KEY) if how == "delete" else sessions.store.expire(2**60, 10))
    assert stored_bytes(kind, variables) == 0
    await import_session(sessions.store, line)
    assert await names(sessions, "job") == ["ana/chat"]
    assert await sessions.store.read(KEY, ["steps/7"]) == {"steps/7": b"\xff"}


async def test_in_memory_a_features_oldest_parts_give_way_to_their_session():
    cache = Cache(10, 10_000)
    sessions = Sessions(Settings(), MemoryStore(Settings(), cache), cache)
    for number in range(5):
        async with sessions.hold(KEY) as session:
            session.keep(f"steps/{number}", b"x" * 4000)
            await session.save({f"turn/{number}": b"{}"}, release=True)
    session = await sessions.read(KEY)
    found = await session.parts(["turn/0", *session.head.kept()])
    assert list(found) == ["turn/0", "steps/3", "steps/4"]


def test_numbered_parts_do_not_grow_the_head():
    head, rng, expected = Head(), random.Random(0), set()
    for _ in range(500):
        number, on = rng.randrange(20), rng.random() < 0.6
        head.note_kept(f"a/{number}", on)
        (expected.add if on else expected.discard)(number)
        head = Head.model_validate_json(head.model_dump_json())
        assert head.kept() == [f"a/{each}" for each in sorted(expected)]
    for number in range(1000):
        head.note_kept(f"a/{number}", True)
    assert json.dumps(head.notes) == '{"kept": {"a/": [[0, 999]]}}'


def test_bad_names_and_cursors_are_refused():
    for name in ("turn/1", "a/", ""):
        with pytest.raises(ValueError, match="cannot be named"):
            Head().note_kept(name, True)
    for name in ("status:idle", "a\nb"):
        with pytest.raises(ValueError, match="cannot be given"):
            Head().tag(name)
    for text in ("1", '[-1,"a","b"]', '[1,"\\u0000","b"]', "[" * 9999):
        with pytest.raises(ApiError, match="cursor"):
            lists.position_of(text.encode().hex().upper())
