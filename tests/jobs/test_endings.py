"""Who is given up when processes die, and who hears of it."""

import asyncio

import pytest

from app.server import current_turn
from app.server.core.errors import ApiError, LeaseLostError
from app.server.extras.jobs import journal
from app.server.sessions.views import now
from app.server.stores.contract import Key
from app.server.turns.policies.hooks import Hooks
from app.server.turns.recordings import waiting
from tests.jobs import test_limits
from tests.jobs.test_limits import KEY, Worker, ended, held, start, until

serving = test_limits.serving


def die(server):
    """To the store, it is as if the process had gone."""
    for jobs in [*server.turns._journals.values()]:
        jobs.turn.stop(LeaseLostError())


@pytest.mark.parametrize("code", [None, "cancelled", "interrupted", "expired", "refused"])
async def test_after_turn_gets_a_job_once_however_its_takeover_ends(serving, code):
    told, worker = [], held()

    def before(turn):
        if worker.turns and code == "refused":
            raise ApiError("refused", "No credit.", 402)

    def hooks(server):
        def after(turn, reply):
            told.append((turn.user, turn.agent, turn.prompt, reply.get("error", {}).get("code")))

        return Hooks(before, after, server.turns.roster)

    async with serving(worker, extra=hooks) as server:
        start(server)
        await until(lambda: worker.turns)
        jobs, agent = server.turns.journal(KEY), worker.turns[0].agent
        changes = {
            "interrupted": {"deaths": journal.MAX_DEATHS},
            "expired": {"resumable_until": now()},
        }
        attempt = jobs.turn.attempt.model_copy(update=changes.get(code, {}))
        await jobs._session.annotate(running=attempt)
    worker.hold.set()
    async with serving(worker, extra=hooks) as server:
        if code == "cancelled":
            await server.turns.cancel(KEY)
        await ended(server)
    assert told == [("local", agent, "go", "interrupted" if code == "expired" else code)]


@pytest.mark.parametrize("where", ["agent", "before_turn"])
async def test_a_job_that_kills_its_processes_takes_no_other_with_it(serving, where):
    class Killer(Worker):
        async def run(self, run):
            await kill(current_turn(), "agent")
            return await super().run(run)

    async def kill(turn, here="before_turn"):
        if turn.session_id == "killer" and here == (where if deaths else "agent"):
            await asyncio.sleep(0.1)  # in which the other is taken over, if it is to be
            deaths.append(asyncio.get_running_loop().call_soon(die, server))
            await asyncio.Event().wait()
        if (turn.session_id, here) == ("s", "agent"):
            await until(lambda: len(deaths) >= journal.MAX_DEATHS - 1)
            await asyncio.sleep(0.2)

    deaths = []
    async with serving(Killer(), extra=lambda it: Hooks(kill, None, it.turns.roster)) as server:
        await start(server).accepted()
        await start(server, session="killer").accepted()
        assert "given up" in (await ended(server, Key("local", "killer"))).last_error.message
        assert (await ended(server)).turn == 1
    assert len(deaths) == journal.MAX_DEATHS


async def test_a_tool_that_blocked_the_loop_before_any_step_was_saved_is_not_repeated(serving):
    class Blocker(Worker):
        async def run(self, run):
            async def pay():
                self.effects.append("pay")
                die(server)

            waiting.blocking(run.recorder._once("pay", pay))
            await asyncio.Event().wait()

    async with serving(worker := Blocker()) as server:
        await start(server).accepted()
        assert "pay may have run" in (await ended(server)).last_error.message
    assert worker.effects == ["pay"]
