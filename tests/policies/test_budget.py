"""Each of the agent's model calls takes 15 tokens, and is a helper's."""

import asyncio
import time

from app.server.sessions.views import now
from app.server.turns.policies import budget
from tests.harness import error_code
from tests.policies.shop import until

EXCEEDED = (429, "budget_exceeded")


async def test_it_holds_across_replicas_failures_deletes_and_retention(shop):
    first, second = [await shop.open({"user_daily_tokens": 45}) for _ in range(2)]
    assert (await first.say("think 1")).is_success
    assert (await second.say("think 1 fail")).status_code == 502
    assert (await first.say("think 1")).is_success
    await first.send("DELETE", "/sessions/s")
    await first.server.store.expire(now(), 100)
    refused = await (await shop.open({"user_daily_tokens": 45})).say("think 1")
    assert error_code(refused) == EXCEEDED and shop.model_calls == 3
    assert abs(int(refused.headers["Retry-After"]) - -time.time() % 86400) < 60
    assert (await second.say("think 1", user="ben")).is_success


async def test_the_next_day_begins_afresh(shop, monkeypatch):
    till = await shop.open({"user_daily_tokens": 15})
    statuses = []
    for day in (1, 1, 2, 2):
        monkeypatch.setattr(budget, "today", lambda day=day: day)
        statuses.append((await till.say("think 1")).status_code)
    assert statuses == [200, 429, 200, 429]


async def test_one_long_turn_is_stopped(shop):
    till = await shop.open({"user_daily_tokens": 40})
    assert error_code(await till.say("think 50")) == EXCEEDED and shop.model_calls == 3


async def test_parallel_turns_do_not_each_get_the_rest(shop):
    till = await shop.open({"user_daily_tokens": 60})
    await till.say("think 1")
    turns = [asyncio.create_task(till.say("think 1 wait", f"s{n}")) for n in range(20)]
    await until(lambda: shop.model_calls + sum(turn.done() for turn in turns) == 21)
    shop.gate.set()
    assert sorted([(await turn).status_code for turn in turns]) == [200] * 3 + [429] * 17


async def test_a_call_that_is_cut_off_is_not_free(shop):
    till = await shop.open({"user_daily_tokens": 30})
    await till.say("think 1")
    await till.say("think 1 wait", background=True)
    await until(lambda: shop.model_calls == 2)
    await till.send("POST", "/sessions/s/cancel")
    await till.idle()
    assert error_code(await till.say("think 1")) == EXCEEDED


async def test_replayed_steps_are_not_charged_again(shop):
    till = await shop.open({"user_daily_tokens": 15})
    assert (await till.say("think 5 replayed")).is_success
    assert [(await till.say("think 1")).status_code for _ in range(2)] == [200, 429]


async def test_an_approval_waits_for_the_requesters_next_day(shop):
    till = await shop.open({"user_daily_tokens": 15}, approvers={"refund": "manager"})
    [approval] = await till.ask("refund 1")
    await till.say("think 1", "other")
    assert error_code(await till.decide(approval)) == EXCEEDED
    assert len(await till.inbox()) == 1 and not shop.paid
