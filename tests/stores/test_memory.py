"""What the extra `memory` promises, on every store."""

import asyncio
from contextlib import nullcontext, suppress

import pytest

from app.server import ApiError, ToolError
from app.server.core.settings import Settings
from app.server.extras.memory import storage
from app.server.sessions.formats import Head, decode, encode
from app.server.sessions.repository import Sessions
from app.server.sessions.views import now
from app.server.stores.agentcore.manifests import place_of
from app.server.stores.cache import Cache
from app.server.stores.contract import MEMORY, Key, memory_key
from tests.harness import error_code
from tests.harness.stores import DURABLE_STORES
from tests.stores.remembering import dependents, note_commit
from tests.stores.storage import CLASSES, SHARED, write

everywhere = pytest.mark.parametrize("kind", CLASSES)
durable = pytest.mark.parametrize("kind", DURABLE_STORES)
DAY = 86_400 * 10**6


@pytest.fixture
def kind():
    return "sqlite"


def together(count):
    """`work(text)` is a turn that writes only when all have read the memory."""
    barrier = asyncio.Barrier(count)

    def work(text):
        async def put(turn):
            await barrier.wait()
            turn.memory.put(text)

        return put

    return work


async def test_items_keep_their_namespace_key_and_value(start):
    def first(turn):
        turn.memory.put("a\ud800\n\0", value={"n": [1]}, namespace=("trips", "2026"), key="k")
        turn.memory.put("other", namespace=("trip",), key="k")
        turn.memory.delete(turn.memory.put("brief").id)
        return turn.memory

    def second(turn):
        (old,) = turn.memory.items(("trips",))
        assert (old.text, old.value) == ("a?\n\0", {"n": [1]})
        old.value["n"].append(2)
        assert turn.memory.get("k", ("trips", "2026")).value == {"n": [1]}
        new = turn.memory.put("b", namespace=("trips", "2026"), key="k")
        assert (new.id, new.created_at, turn.memory.get("k")) == (old.id, old.created_at, None)
        for bad in ({"value": {1}}, {"value": float("nan")}, {"namespace": "trips"}, {"key": 1}):
            with pytest.raises((TypeError, ValueError)):
                turn.memory.put("bad", **bad)

    ended = await (await start()).turn(first)
    with pytest.raises(RuntimeError, match="has ended"):
        ended.put("late")
    await (await start()).turn(second)
    assert await (await start()).texts() == ["b", "other"]


async def test_a_turn_that_is_not_saved_writes_nothing(start):
    one = await start(max_session_bytes=5000)

    async def cancelled(turn):
        turn.memory.put("cancelled")
        await one.store.cancel(Key("ana", "chat"))  # as another replica would: the commit finds out

    def too_large(turn):
        turn.memory.put("too large")
        turn.state["x"] = "x" * 9000

    await one.put("kept")
    await one.put("unsaved", save=False)
    for work, code in ((cancelled, "cancelled"), (too_large, "session_full")):
        with pytest.raises(ApiError) as raised:
            await one.turn(work, session="chat")
        assert raised.value.code == code
        assert b'"proposal":null' in await one.store.head(memory_key("ana"))
    assert await one.texts() == ["kept"]


@everywhere
async def test_sessions_that_write_at_once_lose_nothing(start, kind):
    first = await start()
    replicas = [first, first if kind == "memory" else await start()]
    texts, work = list("abcdef"), together(6)
    await asyncio.gather(*(replicas[n % 2].turn(work(text)) for n, text in enumerate(texts)))
    assert [sorted(await each.texts()) for each in replicas] == [texts, texts]


@durable
async def test_one_process_at_a_time_has_a_users_memory(start):
    stores, key = [(await start()).store for _ in range(2)], memory_key("ana")
    lease = await stores[0].acquire(key)
    assert await stores[1].acquire(key) is None
    await stores[0].release(lease)
    await write(stores[1], key)
    assert (await stores[0].acquire(key)).head == b"head"


@pytest.mark.parametrize("commits", [1, 2], ids=["before-the-session", "after-the-session"])
@durable
async def test_after_a_crash_the_memory_agrees_with_the_session(start, commits):
    dying, other = await start(lease_seconds=1), await start()
    await other.put("old")
    dying.cut_off_after(commits)
    request = {"session": "chat", "idempotency": ("key", "digest")}
    with suppress(ApiError):
        await dying.put("new", **request)
    head = await other.store.head(Key("ana", "chat"))
    assert (decode(Head, head).turn if head else 0) == commits - 1
    assert await other.texts() == ["old", "new"][:commits]
    await other.put("new", **request)  # the client's retry
    await other.put("last")
    await other.store.delete(Key("ana", "chat"))
    assert await other.texts() == ["old", "new", "last"]


@pytest.mark.parametrize("commits", [1, 2], ids=["before-the-session", "after-the-session"])
@pytest.mark.parametrize("how", ["route", "command"])
@durable
async def test_deleting_its_session_does_not_change_whether_a_write_counts(
    start, kind, commits, how
):
    failing, other = await start(lease_seconds=0.3), await start()
    failing.cut_off_after(commits)
    with pytest.raises(ApiError) if commits == 1 else nullcontext():
        await failing.put("fact", user="local", session="chat")
    if how == "route":
        assert (await other.request("DELETE", "/sessions/chat")).status_code == 204
    else:
        others = dependents(Settings(), other.store)
        assert await Sessions(Settings(), other.store, Cache(0, 0), others).delete(
            Key("local", "chat")
        )
    assert await other.texts("local") == ["fact"][: commits - 1]


@pytest.mark.parametrize("is_reused", [False, True])
@durable
async def test_an_acknowledged_write_outlasts_a_session_that_expired(start, is_reused):
    failing, other = await start(lease_seconds=0.3), await start()
    failing.cut_off_after(2)
    await failing.put("fact", session="chat")
    assert await other.store.expire(now(), 10) == 1
    if is_reused:
        await write(other.store, Key("ana", "chat"), encode(Head()))
    assert await other.texts() == ["fact"]


@pytest.mark.parametrize("kind", ["agentcore"])
async def test_items_that_agentcore_expired_before_their_index_are_no_damage(start, monkeypatch):
    await (await start()).put("old")
    one, place = await start(), place_of(memory_key("ana")).aside("parts")
    events = one.store.memory.events(place, payloads=False)
    one.store.memory.delete(place, [event["eventId"] for event in events])
    monkeypatch.setattr(storage, "now", lambda: now() + 7 * DAY)
    await one.put("new")
    assert await (await start()).texts() == ["new"]


@pytest.mark.parametrize("frozen_at", [2, 3], ids=["before-the-session", "after-the-session"])
@pytest.mark.parametrize("kind", SHARED)
async def test_a_frozen_replica_writes_once(start, frozen_at):
    frozen, other = await start(lease_seconds=0.5), await start()
    commits = []

    def forget_all(turn):
        for item in turn.memory.items():
            turn.memory.delete(item.id)
        turn.memory.put("meanwhile")

    async def freeze(name, *arguments):
        note_commit(commits, name, *arguments)
        if name == "commit" and len(commits) == frozen_at:
            await other.turn(forget_all)

    frozen.watch(freeze)
    await frozen.put("frozen")
    assert await other.texts() == (["frozen", "meanwhile"] if frozen_at == 2 else ["meanwhile"])


async def test_memory_is_bounded_and_can_always_shrink(start):
    small = await start(memory_max_items=2, memory_max_bytes=1000)

    def overfill(turn):
        with pytest.raises(ToolError, match="AGENT_MEMORY_MAX_BYTES"):
            turn.memory.put("x" * 1000)
        turn.memory.put("first", key="k")

    await small.turn(overfill)
    work = together(2)
    ends = await asyncio.gather(*map(small.turn, map(work, "ab")), return_exceptions=True)
    assert [error.code for error in ends if error] == ["memory_full"]
    assert len(await small.store.page("ana", 9, None)) == len(await small.texts()) == 2
    smaller = await start(memory_max_items=1, memory_max_bytes=10)
    await smaller.turn(lambda turn: turn.memory.put("1st", key="k"))
    assert (await smaller.texts())[0] == "1st"


@everywhere
async def test_search_ranks_by_words_and_takes_no_query_as_syntax(start, kind):
    texts = ["Likes green tea", "Likes the Café Zürich", "東京に住んでいる", "Keeps parrots\0"]
    one = await start()
    await one.put(*texts[:3])

    async def search(turn):
        turn.memory.put(texts[3])
        turn.memory.put("tea", namespace=("notes",))

        async def found(query, *options):
            return [item.text for item in await turn.memory.search(query, *options)]

        assert await found("likes GREEN") == texts[:2]
        assert await found("cafe zurich likes", (), 1) == [texts[1]]
        assert await found("東京") == [texts[2]]
        assert await found("tea", ("notes",)) == ["tea"]
        assert await found("parrot") == ([texts[3]] if kind in ("sqlite", "postgres") else [])
        for query in (
            '-parrots"',
            "NOT parrots:* & (\0'",
            "text: parrots OR\ud800",
            "parrots " * 9999,
        ):
            assert await found(query) == [texts[3]]
        assert await found("* %") == []
        assert await asyncio.to_thread(asyncio.run, found("green")) == [texts[0]]

    await one.turn(search)


async def test_a_turn_reads_one_head_and_writes_little_more_than_it_adds(start):
    one, calls = await start(), []
    await one.put(*(f"{n:1000}" for n in range(300)))

    async def note(name, first, *rest):
        if getattr(first, "key", first).space == MEMORY:
            calls.append((name, sum(map(len, rest[0].put.values())) if name == "commit" else 0))

    one.watch(note)
    assert len(await one.turn(lambda turn: turn.memory.items())) == 300
    assert calls == [("head", 0)]
    await one.put("more")
    assert [name for name, _ in calls[1:]] == ["head", "acquire", "commit", "commit"]
    assert sum(size for _, size in calls) < 34_000
    assert len(await (await start()).texts()) == 301


@everywhere
async def test_retention_erases_only_an_idle_users_memory(start, monkeypatch):
    one, written = await start(), []
    for user in ("ana", "idle"):
        await one.put("fact", user=user)

    async def note(name, first, *rest):
        if name == "commit" and first.key.space == MEMORY:
            written.extend(rest[0].put.values())

    one.watch(note)
    monkeypatch.setattr(storage, "now", lambda: now() + 20 * DAY)
    await one.turn(lambda turn: None)
    assert len(written) == 1 and b"fact" in written[0]  # which keeps AgentCore from expiring it
    await one.store.expire(now() + 20 * DAY, 100)
    assert (await one.texts(), await one.texts("idle")) == (["fact"], [])


@pytest.mark.parametrize("kind", ["memory"])
async def test_the_memory_store_refuses_a_write_and_evicts_no_memory(start):
    one = await start(cache_max_sessions=1, cache_max_bytes=10_000)
    for user in ("ana", "ben", "cy"):
        await one.put(user * 900, user=user)
    with pytest.raises(ApiError, match="AGENT_CACHE_MAX_BYTES"):
        await one.put("x" * 3000, user="di")
    assert (await one.texts(), await one.texts("di")) == (["ana" * 900], [])


@pytest.mark.parametrize("damage", ["head", "part"])
async def test_damaged_memory_stops_no_turn_and_can_be_erased(start, damage):
    await (await start()).put("fact", user="local")
    one, key = await start(), memory_key("local")
    head = await one.store.head(key)
    parts = dict.fromkeys(storage.Index.model_validate_json(head).parts, b"{")
    await write(one.store, key, *((b"{",) if damage == "head" else (head, now(), parts)))
    assert "damaged" in await one.turn(lambda _: one.offered["recall"]({}), user="local")
    assert error_code(await one.request("GET", "/memory")) == (500, "memory_corrupt")
    assert (await one.request("DELETE", "/memory")).status_code == 204
    await one.put("anew", user="local")
    assert (await one.request("GET", "/memory")).json()["items"][0]["text"] == "anew"


async def test_with_no_authentication_there_is_no_memory_to_share(start):
    one = await start(auth="none")
    said = await one.turn(lambda _: one.offered["remember"]({"fact": "x"}), user="local")
    assert "AGENT_AUTH=none" in said
    for method, path in (("GET", "/memory"), ("DELETE", "/memory"), ("DELETE", "/memory/x")):
        assert error_code(await one.request(method, path)) == (403, "forbidden")
    assert await one.texts("local") == []


@pytest.mark.parametrize(
    ("options", "offered"),
    [({"own_tools": ["recall"]}, ["remember"]), ({"memory_tools": "false"}, [])],
)
async def test_an_agent_keeps_its_own_tools_and_still_has_memory(start, options, offered):
    one = await start(**options)
    await one.put("fact")
    assert (list(one.offered), await one.texts()) == (offered, ["fact"])
    assert one.setup.memory is not None
