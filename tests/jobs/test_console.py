"""What the console counts and shows of a job that changed process."""

import asyncio
from datetime import date

import pytest

from app.server.core.errors import LeaseLostError
from app.server.extras.console import parts, usage
from app.server.extras.console.feature import ConsoleFeature
from app.server.extras.console.formats import SAVED
from tests.jobs import test_limits
from tests.jobs.test_limits import KEY, ended, held, start, until
from tests.recordings.test_log import Job

serving = test_limits.serving


async def totals(server):
    total = (await usage.Ledger(server.store).report(date(2000, 1, 1), None, None))["total"]
    return total["turns"], total["failed_turns"], total["model_calls"], total["input_tokens"]


@pytest.mark.parametrize("is_killed", [False, True])
async def test_each_model_call_is_counted_and_shown_once(serving, monkeypatch, is_killed):
    monkeypatch.setattr(usage, "FLUSH_SECONDS", 0.01)
    model, worker = Job(), held()
    work = worker.run

    async def run(run):
        await model.ask("A?")
        outcome = await work(run)
        await model.ask("B?")
        return outcome

    worker.run = run
    async with serving(worker, extra=ConsoleFeature) as server:
        turn = start(server)
        await until(lambda: worker.turns)
        if is_killed:
            async with asyncio.timeout(10):
                while await totals(server) != (0, 0, 1, 3):
                    await asyncio.sleep(0.01)
            turn.stop(LeaseLostError())
    worker.hold.set()
    async with serving(worker, extra=ConsoleFeature) as server:
        await ended(server)
    async with serving(worker) as server:
        assert (await totals(server), len(model.sent)) == ((1, 0, 2, 6), 2)
        [trace] = (await parts.traces(await server.sessions.read(KEY), SAVED, [1])).values()
    assert [(it.replayed, it.usage.input_tokens) for it in trace.steps] == [(True, 3), (False, 3)]
