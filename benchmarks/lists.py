"""What a first page of sessions costs, by every combination of filters, as a store grows."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack
from itertools import product
from typing import Any

from app.server.core.errors import InterruptedTurnError
from app.server.sessions import lists
from app.server.sessions.formats import Attempt, Checkpoint, Failure, Head, encode
from app.server.stores.contract import Change, Key, Store
from benchmarks.contenders import Variables
from benchmarks.result import Result, ratio
from tests.harness.stores import store_variables
from tests.stores.storage import opened

SIZES = (10_000, 100_000)
PAGE, ROUNDS, AT_ONCE = 50, 9, 200
AGENTS = ("agent:support", "agent:billing")
STATUSES = ("status:idle", "status:paused", "status:running", "status:failed")
RATINGS = ("rating:up", "rating:down")
INBOX = ("status:paused", "role:manager")
# Nearly all sessions are of these kinds. So each tag is common, and most combinations are rare.
COMMON = [
    ("agent:support", "status:idle"),
    ("agent:support", "status:idle", "rating:up"),
    ("agent:support", "status:paused"),
    ("agent:billing", "status:idle", "rating:down"),
    ("agent:billing", "status:failed"),
]
KINDS = [*product(AGENTS, STATUSES, (None, *RATINGS)), ("agent:support", *INBOX)]
BUSY, QUIET = "a user with half of them", "a user with three"
Filter = tuple[str | None, list[str]]


def _head(kind: Sequence[str | None], at: int) -> bytes:
    agent, status, *others = filter(None, kind)
    checkpoints = {1: Checkpoint(paused=status == "status:paused")}
    head = Head(turn=1, tip=1, title=f"Question {at}", updated_at=at, checkpoints=checkpoints)
    head.assign(agent.removeprefix("agent:"))
    attempt = Attempt(id="a", turn=2, started_at=at)
    if status == "status:running":
        head.running = attempt
    elif status == "status:failed":
        head.last_error = Failure.of(attempt, InterruptedTurnError(), at)
    for tag in others:
        head.tag(tag)
    data: bytes = encode(head)
    return data


async def _fill(store: Store, size: int) -> None:
    """The oldest are a page of each kind, so that a list is as long in either store."""

    async def add(at: int) -> None:
        user = QUIET if at <= 3 else BUSY if at <= rare or at % 2 else f"user {at // 20}"
        kind = KINDS[at % len(KINDS)] if at <= rare else COMMON[at % len(COMMON)]
        lease = await store.acquire(Key(user, f"{at * 7919 % size:x}"))
        assert lease
        await store.commit(lease, Change(_head(kind, at), at, flush=False), release=True)

    rare = len(KINDS) * (PAGE + 1)
    for first in range(1, size + 1, AT_ONCE):
        await asyncio.gather(*map(add, range(first, first + AT_ONCE)))


async def _milliseconds(stores: Sequence[Store], wanted: Filter, rounds: int) -> list[float]:
    user, tags = wanted
    times: list[list[float]] = [[] for _ in stores]
    lengths = set()
    for _, (store, taken) in product(range(rounds), zip(stores, times, strict=True)):
        start = time.perf_counter()
        lengths.add(len(await lists.tagged(store, tags, PAGE, None, user)))
        taken.append(1000 * (time.perf_counter() - start))
    if lengths != {PAGE} and (len(lengths) > 1 or not (user == QUIET or "agent:gone" in tags)):
        raise RuntimeError(f"pages of {wanted} had {lengths} sessions")
    return [min(taken) for taken in times]


def _growth(pair: list[float]) -> float:
    return pair[1] / pair[0]


async def _measure(kind: str) -> list[Result]:
    choices = [(None, *tags) for tags in ((*AGENTS, "agent:gone"), STATUSES, RATINGS)]
    filters: list[Filter] = [
        (user, list(filter(None, tags)))
        for user, tags in product((None, BUSY, QUIET), product(*choices))
    ]
    stores: list[Any] = []
    async with AsyncExitStack() as stack:
        for size in SIZES:
            stores.append(await stack.enter_async_context(opened(kind, store_variables(kind))))
            await _fill(stores[-1], size)
            start = time.perf_counter()
            await lists.settle(stores[-1])
            indexing = time.perf_counter() - start
            if kind == "postgres":  # as it soon would by itself, since every row has changed
                await stores[-1]._rows("VACUUM ANALYZE agent_sessions")
        inbox = await _milliseconds(stores, (None, list(INBOX)), 10 * ROUNDS)
        pairs = [await _milliseconds(stores, each, ROUNDS) for each in filters]
        # Of so many, some are unlucky. One that does grow will do so again.
        ranked = sorted(zip(map(_growth, pairs), range(len(filters)), strict=True))
        worst = [await _milliseconds(stores, filters[n], 10 * ROUNDS) for _, n in ranked[-10:]]
    few, many = SIZES
    growth = f"{many:,} sessions / {few:,}"
    compared = {
        f"The inbox, {growth}": inbox,
        f"A first page, mean of all filters, {growth}": [
            sum(it) / len(it) for it in zip(*pairs, strict=True)
        ],
        f"A first page, the filter that grows most, {growth}": max(worst, key=_growth),
    }
    results = [
        ratio(name, kind, long, short, 1.5, "ms") for name, (short, long) in compared.items()
    ]
    measure = f"Seconds to index {many:,} sessions of an older server"
    return [*results, Result(measure, kind, indexing, None, "in the background")]


def first_pages(store: str, _: Variables) -> Iterator[Result]:
    yield from asyncio.run(_measure(store))
