"""Tools that block the event loop, write beside others, or write to the owner's own objects."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field

import pytest

from app.server import current_turn
from app.server.adapters.contract import RUN
from app.server.core.errors import ApiError
from app.server.core.events import ToolCall
from app.server.turns.recordings import waiting
from app.server.turns.recordings.errors import MAY_HAVE_RUN
from app.server.turns.recordings.writes import Watch
from tests.recordings import test_log

job = test_log.job


@pytest.mark.parametrize("has_thread", [False, True])
async def test_a_tool_that_blocks_the_loop_runs_once(job, has_thread):
    def call():
        return waiting.blocking(job.tool("pay", lambda: current_turn().state.setdefault("n", 7)))

    async def agent():
        await job.ask("A?")
        with ThreadPoolExecutor() as pool:
            return pool.submit(copy_context().run, call).result() if has_thread else call()

    for runs in ["pay"], []:
        assert ((await job.attempt(agent)).output, job.runs) == (7, runs)
        assert job.snapshot.state == {"n": 7}
    del job.entries[1:]  # the process died while it was blocked
    with pytest.raises(ApiError, match="pay may have run"):
        await job.attempt(agent)
    assert job.runs == []


async def test_and_runs_in_a_later_run_if_a_new_reply_asks_for_it(job):
    async def agent():
        await job.ask("A?")
        await job.ask("B?")
        return waiting.blocking(job.tool("pay"))

    call = {"id": "pay", "type": "function", "function": {"name": "pay", "arguments": "{}"}}
    await job.attempt(lambda: job.ask("A?"))
    job.replies = [(200, {"tool_calls": [call]}, "tool_calls")]
    assert ((await job.attempt(agent)).text, job.runs) == ("done", ["pay"])
    del job.entries[2:]
    assert ((await job.attempt(agent)).text, job.runs) == (MAY_HAVE_RUN, [])


@pytest.mark.parametrize("fault", ["a cycle", "unreadable"])
async def test_what_cannot_be_stored_fails_no_first_run(job, fault):
    tree, ran = {}, []
    tree["children"] = [{"parent": tree}, {"parent": tree}]

    async def agent():
        watch = Watch(0, lambda: {"n": 1 / (fault != "unreadable")})
        async with RUN.get().recorder.tool(ToolCall("", "dig", {}), watch) as take:
            ran.append(take.runs)
            take.result = tree if fault == "a cycle" else None

    await job.attempt(agent)
    with pytest.raises(ApiError, match="dig has run, and what it returned or changed"):
        await job.attempt(agent)
    assert ran == [True]


@dataclass(slots=True)
class Cart:
    items: list = field(default_factory=list)
    total: int = 0


class Visit:
    def __init__(self, stock):
        self.cart, self.notes, self.stock = Cart(), {"seen": set()}, stock


async def test_a_replay_changes_the_context_object_but_not_what_it_shares(job):
    stock = {"figs": 9}

    async def agent():
        visit = RUN.get().owners_context(lambda turn: Visit(stock))

        def buy():
            visit.cart.items.append("fig")
            visit.cart.total += 3
            visit.notes["seen"].add("fig")
            visit.last, visit._client = "fig", object()
            stock["figs"] -= 1
            current_turn().context["bought"] = True

        await job.tool("buy", buy)
        return repr([visit.cart, visit.notes, visit.last, current_turn().context])

    first = await job.attempt(agent)
    stock["figs"] = 5
    assert ((await job.attempt(agent)).text, job.runs, stock) == (first.text, [], {"figs": 5})


@pytest.mark.parametrize(("key", "warnings"), [("count", 1), ("list", 1), ("neither", 0)])
async def test_a_repeatable_tool_whose_first_writes_were_saved_with_anothers(job, key, warnings):
    async def agent():
        state, other_has_ended = current_turn().state, asyncio.Event()
        state.update(count=0, list=[])

        async def slow():
            async with RUN.get().recorder.tool(ToolCall("", "slow", {})) as take:
                if take.runs:
                    state["count"] += key == "count"
                    state["list"] += ["slow"] * (key == "list")
                    await other_has_ended.wait()
                    state["list"].append("late")

        async def quick():
            await job.tool("quick", lambda: state["list"].append("quick"))
            other_has_ended.set()

        await asyncio.gather(slow(), quick())

    job.server.agent.repeatable = ["slow"]
    assert (await job.attempt(agent)).warnings == []
    job.entries.pop()
    for _ in range(2):
        assert ["slow" in each for each in (await job.attempt(agent)).warnings] == [True] * warnings
