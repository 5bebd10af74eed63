import asyncio
import threading

import pytest

from app.server import ApiError, run_turn
from app.server.turns.turn import HandedOverError
from tests.harness import error_code
from tests.policies.shop import until
from tests.protocols.clerks import message, run_body
from tests.protocols.replaying import user


async def test_before_turn_may_refuse_or_add_to_the_context(shop):
    def before(turn):
        if turn.prompt == "rude":
            raise ApiError("no_credit", "Top up first.", 402)
        turn.context["staff"] = 1 / len(turn.roles)

    ended = []
    till = await shop.open(before_turn=before, after_turn=lambda *told: ended.append(told))
    assert error_code(await till.say("rude")) == (402, "no_credit")
    assert error_code(await till.say("hi", user="ben")) == (500, "internal_error")
    assert (await till.say("hi")).json()["turn"] == 1
    await till.stack.aclose()
    assert (shop.heard, shop.context, len(ended)) == (["hi"], {"staff": 1}, 1)


async def test_after_turn_gets_each_ended_turn_once(shop):
    ended = []

    async def after(turn, reply):
        ended.append((turn.user, turn.prompt, reply.get("status") or reply["error"]["code"]))

    till = await shop.open(after_turn=after, approvers={"refund": "manager"})
    body = {"prompt": "once", "session_id": "s"}
    for _ in range(2):
        await till.send("POST", "/invocations", body, **{"Idempotency-Key": "k"})
    await till.say("think 1 fail")
    await till.say("late", expect_turn=9)
    for approval in await till.ask("refund 1 2"):
        await till.decide(approval)
    await till.send("POST", "/ag-ui", run_body("ag-ui"), "ben")
    await till.send("POST", "/v1/responses", {"input": "responses"})
    await till.send("POST", "/v1/chat/completions", {"messages": [user("chat")]})
    call = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage"}
    call["params"] = {"message": message("a2a")}
    await till.send("POST", "/a2a", call, **{"A2A-Version": "1.0"})
    await run_turn(till.app, "code", user="ana")
    await till.stack.aclose()
    assert ended == [
        ("ana", "once", "completed"),
        ("ana", "think 1 fail", "turn_failed"),
        ("ana", "refund 1 2", "paused"),
        ("ana", None, "completed"),
        ("ben", "ag-ui", "completed"),
        *(("ana", prompt, "completed") for prompt in ("responses", "chat", "a2a", "code")),
    ]


async def test_after_turn_leaves_a_turn_that_is_handed_over_to_the_next_process(shop):
    ended = []
    till = await shop.open(after_turn=lambda *told: ended.append(told))
    await till.say("think 1 wait", background=True)
    [turn] = till.server.turns.running_for("ana")
    turn.stop(HandedOverError())
    await till.stack.aclose()
    assert ended == []


@pytest.mark.parametrize("fault", ["raises", "exits", "hangs", "blocks"])
async def test_a_faulty_after_turn_neither_undoes_nor_holds_up_a_turn(shop, fault):
    called, unblock = [], threading.Event()

    async def misbehave(turn, reply):
        called.append(reply.clear())
        if fault == "hangs":
            await shop.gate.wait()
        raise SystemExit if fault == "exits" else asyncio.InvalidStateError

    def block(turn, reply):
        called.append(turn)
        unblock.wait(60)

    till = await shop.open(after_turn=block if fault == "blocks" else misbehave)
    for number in (1, 2):
        assert (await till.say("hi")).json()["turn"] == number
        await until(lambda: len(called) == number)  # noqa: B023
    unblock.set()
