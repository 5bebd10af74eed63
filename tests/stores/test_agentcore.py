"""What AgentCore Memory does and its emulator does not: limits, disorder, throttling, failures."""

import asyncio
import json
import os
import random
import re
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress

import pytest
from botocore.exceptions import EndpointConnectionError
from botocore.stub import Stubber

from app.server.core.errors import ApiError, LeaseLostError, StoreUnavailableError
from app.server.stores.agentcore import manifests
from app.server.stores.contract import Change, Key, memory_key
from tests.harness.stores import store_variables
from tests.stores.storage import agentcore_memory, opened, stored_bytes, write

KEY = Key("ana@example.com", "a/b é" * 50)
PLACE = manifests.place_of(KEY)


@pytest.fixture
def variables():
    return store_variables("agentcore")


@pytest.fixture
async def store(variables):
    async with opened("agentcore", variables) as store:
        yield store


def on(store, event, handler):
    store.memory.client.meta.events.register(event.replace(".", ".bedrock-agentcore."), handler)


def fail_once(store, event, number):
    """Make the numbered occurrence of a botocore event fail, counting from 0."""
    count = iter(range(10**6))

    def handler(**_):
        if next(count) == number:
            raise EndpointConnectionError(endpoint_url="the emulator")

    on(store, event, handler)


def events(store):
    places = (PLACE, PLACE.aside("parts"))
    return [event for place in places for event in store.memory.events(place, payloads=False)]


def calls(store):
    """Counts the calls that the store makes from now on."""
    made = Counter()
    store.memory.client.meta.events.register(
        "before-call", lambda model, **_: made.update([model.name])
    )
    return made


@contextmanager
def lagging(store, when=lambda: True):
    """Even lists with no filter show nothing."""
    events, name = store.memory.client.meta.events, "after-call.bedrock-agentcore.ListEvents"

    def hide(parsed, **_):
        if when():
            parsed["events"].clear()

    events.register(name, hide)
    yield
    events.unregister(name, hide)


async def test_requests_keep_within_the_services_limits(store):
    sent = []
    on(store, "before-parameter-build.CreateEvent", lambda params, **_: sent.append(params))
    await write(store, KEY, os.urandom(200_000), put={"large": os.urandom(15_000_000)})
    model = store.memory.client.meta.service_model.operation_model("CreateEvent").input_shape
    assert len(sent) == 6
    for request in sent:
        for name in ("actorId", "sessionId"):
            rule = model.members[name].metadata
            assert re.fullmatch(rule["pattern"], request[name])
            assert len(request[name]) <= rule["max"]
        assert len(request["payload"]) <= 100
        assert max(len(item["blob"]) for item in request["payload"]) <= 100_000
        assert len(json.dumps(request, default=str)) <= 10_000_000
        assert request["extractionMode"] == "SKIP"
        assert request["clientToken"]


async def test_the_emulators_filtered_lists_lag(store):
    await write(store, KEY)
    where = {"memoryId": store.memory._id, "actorId": PLACE.actor}
    labelled = {"eventMetadata": [{"left": {"metadataKey": "kind"}, "operator": "EXISTS"}]}
    client = store.memory.client
    assert client.list_events(**where, sessionId=PLACE.session)["events"]
    assert not client.list_events(**where, sessionId=PLACE.session, filter=labelled)["events"]
    assert not client.list_sessions(**where, filter={"eventFilter": "HAS_EVENTS"})[
        "sessionSummaries"
    ]


async def test_a_list_that_lags_hides_nothing_that_this_process_has_seen(store):
    await write(store, KEY, b"1", put={"a": b"1"})
    with lagging(store):
        await write(store, KEY, b"2", put={"b": b"2"})
        assert await store.read(KEY, ["a", "b"]) == {"a": b"1", "b": b"2"}
    assert (await store.head(KEY), len(events(store))) == (b"2", 3)


async def test_a_session_is_not_erased_because_a_list_missed_it(store, variables):
    await write(store, KEY, b"1", put={"a": b"1"})
    async with opened("agentcore", variables) as other:
        with lagging(other):
            lease = await other.acquire(KEY)
        with pytest.raises(LeaseLostError):
            await other.commit(lease, Change(b"as if new", 2), release=True)
        only_the_next = iter([True])
        with lagging(other, lambda: next(only_the_next, False)):
            await other.release(lease)
    assert await store.read(KEY, ["a"]) == {"a": b"1"}


async def test_a_list_that_lags_grants_no_second_claim_on_a_users_memory(store, variables):
    lease = await store.acquire(key := memory_key("ana"))
    async with opened("agentcore", variables) as other:
        with lagging(other):
            assert await other.acquire(key) is None
        await store.release(lease)
        assert await other.acquire(key)


async def test_of_two_processes_that_commit_at_one_moment_only_one_is_acknowledged(
    store, variables
):
    def meet(params, **_):
        if params["metadata"]["kind"]["stringValue"] == "manifest":
            with suppress(threading.BrokenBarrierError):
                barrier.wait()

    await write(store, KEY, b"0")
    async with opened("agentcore", variables) as other:
        barrier, commits = threading.Barrier(2, timeout=1), []
        for each, name in ((store, b"a"), (other, b"b")):
            on(each, "before-parameter-build.CreateEvent", meet)
            # Each still finds the manifest that it began from.
            on(each, "before-call.DeleteEvent", lambda **_: time.sleep(0.1))
            change = Change(name, 2, {"turn/1": name})
            commits.append(each.commit(await each.acquire(KEY), change, release=True))
        errors = await asyncio.gather(*commits, return_exceptions=True)
    assert {type(error) for error in errors} == {type(None), LeaseLostError}
    winner = (b"a", b"b")[errors.index(None)]
    assert (await store.head(KEY), await store.read(KEY, ["turn/1"])) == (
        winner,
        {"turn/1": winner},
    )


async def test_a_manifest_that_is_replaced_as_it_is_read_is_no_missing_session(store, variables):
    await write(store, KEY, b"1")
    async with opened("agentcore", variables) as reader:
        changes = [Change(b"2", 2)]

        def replace(**_):
            if changes:
                manifests.commit(store.memory, KEY, changes.pop(), None, {b"1"})

        on(reader, "before-call.GetEvent", replace)
        assert await reader.head(KEY) == b"2"


async def test_a_turn_in_a_long_session_makes_few_calls(store):
    await write(store, KEY, put={f"turn/{n}": b"1" for n in range(110)})
    await write(store, KEY, put={"snapshot/1": b"1"})
    made = calls(store)
    lease = await store.acquire(KEY)
    assert await store.read(KEY, ["snapshot/1"]) == {"snapshot/1": b"1"}
    change = Change(b"next", 2, {"turn/new": b"2", "snapshot/2": b"2"}, ["snapshot/1"])
    await store.commit(lease, change, release=True)
    assert made == {"ListEvents": 3, "GetEvent": 2, "CreateEvent": 4, "DeleteEvent": 3}


async def test_a_session_of_schema_1_goes_on(store, variables):
    old = {f"turn/{n}": b"%d" % n for n in range(6)}
    ids = {n: [store.memory.create(PLACE, old[n], kind="part", sequence="7")] for n in old}
    line = json.dumps({"schema": 1, "key": KEY.stored, "updated_at": 1, "parts": ids})
    store.memory.create(PLACE, line.encode() + b"\nold", kind="manifest", sequence="7", at="1")
    assert (await store.head(KEY), await store.read(KEY, list(old))) == (b"old", old)
    await write(store, KEY, b"next", put={"new": b"1"}, drop=["turn/0"])
    del old["turn/0"]
    async with opened("agentcore", variables) as later:
        assert await later.read(KEY, ["turn/0", "new", *old]) == old | {"new": b"1"}
        assert await later.read(KEY, ["turn/1"]) == {"turn/1": b"1"}
    assert len(events(store)) == 7
    assert await store.delete(KEY)
    assert events(store) == []


async def test_short_pages_in_any_order(store, monkeypatch):
    shuffle = random.Random(1).shuffle
    on(store, "before-parameter-build.ListEvents", lambda params, **_: params.update(maxResults=3))
    on(store, "after-call.ListEvents", lambda parsed, **_: shuffle(parsed["events"]))
    monkeypatch.setattr(manifests, "_tidy", lambda *_: None)  # so that all manifests are listed
    monkeypatch.setattr(manifests, "EVENT_BYTES", 2)
    for number in range(11):
        await write(store, KEY, b"%d" % number, put={"part": b"value %d" % number})
        assert await store.head(KEY) == b"%d" % number
    assert await store.read(KEY, ["part"]) == {"part": b"value 10"}


@pytest.mark.parametrize("number", range(4))  # the claim, two parts and the manifest
@pytest.mark.parametrize("event", ["before-call.CreateEvent", "after-call.CreateEvent"])
async def test_a_commit_that_fails_at_any_write_is_whole_or_absent(store, event, number):
    await write(store, KEY, b"old", put={"old": b"1"})
    lease, change = await store.acquire(KEY), Change(b"new", 2, {"a": b"2", "b": b"2"}, ["old"])
    fail_once(store, event, number)
    with pytest.raises(StoreUnavailableError):
        await store.commit(lease, change, release=True)
    landed = (event, number) == ("after-call.CreateEvent", 3)
    seen = await store.head(KEY), await store.read(KEY, ["old", "a", "b"])
    assert seen == ((b"new", change.put) if landed else (b"old", {"old": b"1"}))
    await store.commit(lease, change, release=True)
    assert await store.read(KEY, ["old", "a", "b"]) == change.put
    assert len(events(store)) == 3


async def test_the_next_commit_deletes_what_the_last_could_not(store):
    await write(store, KEY, b"1", put={"old": b"1"})
    lease, change = await store.acquire(KEY), Change(b"2", 2, {"new": b"2"}, ["old"])
    fail_once(store, "before-call.CreateEvent", 2)
    with pytest.raises(StoreUnavailableError):
        await store.commit(lease, change, release=True)
    fail_once(store, "before-call.DeleteEvent", 0)
    await store.commit(lease, change, release=True)
    assert len(events(store)) == 5
    await write(store, KEY, b"3")
    assert len(events(store)) == 2


async def test_a_first_commit_that_fails_leaves_no_trace(store, variables):
    fail_once(store, "before-call.CreateEvent", 3)
    lease = await store.acquire(KEY)
    with pytest.raises(StoreUnavailableError):
        await store.commit(lease, Change(b"head", 1, {"a": b"1"}), release=True)
    await store.release(lease)
    assert stored_bytes("agentcore", variables) == 0


async def test_a_delete_that_fails_midway_can_be_finished(store):
    await write(store, KEY, put={"a": b"1", "b": b"2"})
    fail_once(store, "before-call.DeleteEvent", 1)
    with pytest.raises(StoreUnavailableError):
        await store.delete(KEY)
    assert await store.head(KEY) is None
    assert await store.delete(KEY)
    assert events(store) == []


@pytest.mark.parametrize("is_first", [True, False])
async def test_a_commit_does_not_bring_back_what_is_erased_during_it(store, variables, is_first):
    if not is_first:
        await write(store, KEY, b"old title")
    lease, other, once = await store.acquire(KEY), agentcore_memory(variables), [PLACE]

    def erase(**_):
        if once:
            manifests.erase(other, once.pop())

    on(store, "before-call.CreateEvent", erase)
    with pytest.raises(LeaseLostError):
        await store.commit(lease, Change(b"old title", 2, {"a": b"1"}), release=True)
    await store.release(lease)
    assert stored_bytes("agentcore", variables) == 0


async def test_a_second_process_is_noticed_at_the_commit(store, variables):
    lease = await store.acquire(KEY)
    async with opened("agentcore", variables) as other:
        await write(other, KEY, b"theirs")
    with pytest.raises(LeaseLostError):
        await store.commit(lease, Change(b"ours", 2), release=True)
    await store.release(lease)
    assert await store.head(KEY) == b"theirs"


@pytest.mark.parametrize(
    ("data", "code"), [(b"{", "session_corrupt"), (b'{"schema":3}', "session_incompatible")]
)
async def test_an_unreadable_manifest_fails_its_session_alone(store, data, code):
    await write(store, Key(KEY.user, "sound"))
    store.memory.create(PLACE, data, kind="manifest", sequence="1")
    with pytest.raises(ApiError) as caught:
        await store.acquire(KEY)
    assert caught.value.code == code
    assert [row.session_id for row in await store.page(KEY.user, 10, None)] == ["sound"]
    assert await store.delete(KEY)


async def test_other_actors_in_the_memory_are_not_read(store):
    foreign = PLACE._replace(actor="another-application")
    store.memory.create(foreign, manifests.Manifest(KEY, 1, {}, b"").encode(), kind="manifest")
    assert [key async for key in store.keys()] == []  # noqa: SIM118


async def test_throttling_is_waited_out(store):
    with Stubber(store.memory.client) as stubber:
        for _ in range(2):
            stubber.add_client_error("list_events", "ThrottledException", http_status_code=429)
        stubber.add_response("list_events", {"events": [], "nextToken": "an empty page"})
        stubber.add_response("list_events", {"events": []})
        assert await store.head(KEY) is None
        stubber.assert_no_pending_responses()


async def test_endless_throttling_is_an_outage(store, monkeypatch):
    monkeypatch.setattr("app.server.stores.agentcore.memory.THROTTLED_SECONDS", -1)
    with Stubber(store.memory.client) as stubber, pytest.raises(StoreUnavailableError):
        stubber.add_client_error("list_events", "ThrottledException", http_status_code=429)
        stubber.add_response("list_events", {"events": []})
        await store.head(KEY)


async def test_a_missing_session_is_empty_but_a_missing_memory_is_an_outage(store):
    with Stubber(store.memory.client) as stubber:
        stubber.add_client_error("list_events", "ResourceNotFoundException")
        stubber.add_response("list_actors", {"actorSummaries": []})
        assert await store.head(KEY) is None
        stubber.add_client_error("list_events", "ResourceNotFoundException")
        stubber.add_client_error("list_actors", "ResourceNotFoundException")
        with pytest.raises(StoreUnavailableError):
            await store.head(KEY)
