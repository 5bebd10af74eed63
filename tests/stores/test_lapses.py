"""A lease that has run out while its process lives, and one whose process does not."""

import asyncio

import pytest

from app.server.core.errors import ApiError, StoreUnavailableError
from app.server.stores.contract import Key
from tests.harness.stores import Redis
from tests.stores.storage import SHARED, eventually

KEY, PATH = Key("local", "chat"), "/sessions/chat"
shared = pytest.mark.parametrize("kind", SHARED)


class Job:
    """A background turn that waits to be told to finish."""

    async def begin(self, replica, error=None):
        began, self.finish, self.finished = asyncio.Event(), asyncio.Event(), asyncio.Event()

        async def work(turn):
            began.set()
            await self.finish.wait()
            turn.memory.put("done")
            self.finished.set()
            if error:
                raise error

        self.turn = replica.start_in_background(work, KEY.session_id)
        await began.wait()
        return self


async def lapse(replica):
    """Fail its renewals until its lease has run out, and until the returned event is set."""
    renew_all, is_back = replica.store.renew_all, asyncio.Event()

    async def renew_if_back(leases):
        if not is_back.is_set():
            raise StoreUnavailableError
        return await renew_all(leases)

    async def has_lapsed():
        term = await replica.store.term(KEY)
        return term.ends < term.now

    replica.store.renew_all = renew_if_back
    await eventually(has_lapsed)
    return is_back


async def state(replica):
    return (await replica.request("GET", PATH)).json()


@shared
async def test_readers_wait_for_a_living_holder_and_its_turn_commits(start):
    a, b = await start(lease_seconds=0.5), await start()
    job = await Job().begin(a)
    is_back = await lapse(a)
    joined = asyncio.create_task(b.request("GET", f"{PATH}/stream"))
    renamed = b.request("PATCH", PATH, json={"title": "Mine"})
    reads = asyncio.gather(state(b), b.request("GET", "/sessions"), renamed)
    await asyncio.wait([reads], timeout=0.3)
    is_back.set()
    read, listed, _ = await reads
    assert (read["last_error"], listed.json()["sessions"][0]["status"]) == (None, "running")
    job.finish.set()
    assert (await job.turn.result()).turn == 1
    assert '"completed"' in (await joined).text
    assert (await state(b))["title"] == "Mine"


@shared
async def test_a_cancel_reaches_a_holder_whose_lease_ran_out(start):
    a, b = await start(lease_seconds=0.5), await start()
    job = await Job().begin(a)
    is_back = await lapse(a)
    cancel = asyncio.create_task(b.request("POST", f"{PATH}/cancel"))
    await asyncio.wait([cancel], timeout=0.3)
    is_back.set()
    assert (await cancel).json()["cancelled"]
    with pytest.raises(ApiError, match="cancelled"):
        await job.turn.result()


@pytest.mark.parametrize("is_overtaken", [False, True])
@shared
async def test_a_silent_holder_is_interrupted_but_only_a_turn_overtakes_it(
    start, monkeypatch, is_overtaken
):
    monkeypatch.setattr("app.server.stores.shared.POLLS", 2)
    a, b = await start(lease_seconds=0.3), await start()
    job = await Job().begin(a)
    is_back = await lapse(a)
    first = await state(b)
    assert (first["running"], first["last_error"]["code"]) == (None, "interrupted")
    assert await state(b) == first
    if is_overtaken:
        await b.turn(lambda _: None, user=KEY.user, session=KEY.session_id)
        assert await b.store.read(KEY, job.turn.attempt.part_names) == {}
    is_back.set()
    job.finish.set()
    await asyncio.gather(job.turn.result(), return_exceptions=True)
    assert job.turn.outcome == ("lease_lost" if is_overtaken else "completed")
    assert [(await state(b))[name] for name in ("turn", "last_error")] == [1, None]


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("kind", ["redis"])
async def test_a_background_turn_that_ends_while_redis_is_stopped(start, fails):
    redis = Redis()
    a, b = [await start(store_url=redis.url(0), lease_seconds=0.5) for _ in range(2)]
    job = await Job().begin(a, RuntimeError() if fails else None)
    joined = asyncio.create_task(b.request("GET", f"{PATH}/stream"))
    await eventually(lambda: asyncio.sleep(0, a.server.turns.running(KEY)._watched))
    redis.stop()
    job.finish.set()
    await job.finished.wait()
    await asyncio.sleep(0.6)  # the lease runs out
    redis.start()
    assert ('"turn_failed"' if fails else '"completed"') in (await joined).text
    assert (await state(b))["turn"] == 1 - fails
    await asyncio.gather(job.turn.result(), return_exceptions=True)
    assert await b.texts("local") == ["done"] * (not fails)
    redis.remove()
