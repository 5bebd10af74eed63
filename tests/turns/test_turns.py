"""Corners of the turn loop that no framework reaches on demand."""

import asyncio

import pytest

from app.server.adapters.contract import Outcome
from app.server.core.errors import ApiError, UnreadableStateError
from app.server.core.events import Answers, Decision, Text, ToolCall
from app.server.stores.contract import Key
from tests.turns.in_process import keep_checkpoints, make_server, settle, start

KEY = Key("ana", "a")


async def test_cancel_stops_a_turn_that_waits_for_a_dead_processes_lease():
    server = make_server()
    dead = await server.store.acquire(KEY)
    turn = start(server, "a", "hi")
    await settle()
    assert await server.turns.cancel(KEY)
    await server.store.release(dead)
    await server.turns.drain()
    assert turn.outcome == "cancelled"


async def test_any_exception_ends_the_turn():
    server = make_server()
    ending = server.agent.adapter.endings["hi"] = asyncio.Future()
    ending.set_exception(BaseExceptionGroup("tools", [KeyboardInterrupt()]))
    turn = start(server, "a", "hi")
    await server.turns.drain()
    assert (turn.done, turn.outcome) == (True, "turn_failed")


async def test_a_failed_turn_lists_only_the_calls_that_started():
    server, calls = make_server(), [ToolCall(name, name, {}) for name in ("began", "never")]

    async def run(run):
        for call in calls:
            run.reply.call(call)
        run.tool_calls.before(calls[0])
        raise ConnectionError

    server.agent.adapter.run = run
    turn = start(server, "a", "hi")
    await server.turns.drain()
    assert [call["tool"] for call in turn.error.tool_calls] == ["began"]


async def test_requests_that_stand_in_as_their_own_key_do_not_push_out_real_keys():
    server = make_server()
    await start(server, "a", "hi", idempotency=("key", "body")).result()
    for number in map(str, range(40)):
        await start(server, "a", "hi", idempotency=(number, number)).result()
    assert (await start(server, "a", "hi", idempotency=("key", "body")).result()).turn == 1
    assert len((await server.sessions.read(KEY)).head.idempotency) == 33


async def test_a_side_branch_leaves_the_conversations_checkpoints():
    server = make_server()
    keep_checkpoints(server, 2)
    for _ in range(5):
        await start(server, "a", "hi").result()
    for parent in (4, 6, 7, 8):
        await start(server, "a", "aside", parent=parent, branch=True, moves_tip=False).result()
    assert sorted((await server.sessions.read(KEY)).head.checkpoints) == [3, 4, 5, 7, 8, 9]


async def test_recovery_asks_for_a_prompt_when_the_damaged_turn_was_paused():
    server = make_server(on_unreadable_state="recover")
    await start(server, "a", "hi").result()
    server.cache.get(KEY).parts["snapshot/1"] = b"damaged"
    answer = start(server, "a", Answers({"apr": Decision(True)}))
    recovered = await start(server, "a", "again").result()
    assert answer.outcome == "session_corrupt"
    assert "Send a new prompt" in answer.error.message
    assert recovered.warnings


async def test_a_silent_turn_asks_its_reader_for_keep_alives(monkeypatch):
    monkeypatch.setattr("app.server.turns.feed.KEEPALIVE_SECONDS", 0.01)
    server = make_server()
    ending = server.agent.adapter.endings["hi"] = asyncio.Future()
    batches = start(server, "a", "hi").feed.follow()
    assert [await anext(batches), await anext(batches)] == [[], []]
    ending.set_result(None)
    assert [event.text async for batch in batches for event in batch] == ["a"]


async def test_any_number_of_readers_follow_a_turn_from_where_they_choose():
    server = make_server()
    ending = server.agent.adapter.endings["hi"] = asyncio.Future()
    turn = start(server, "a", "hi")

    async def read(position):
        return [event.text async for batch in turn.feed.follow(position) for event in batch]

    early = [asyncio.create_task(read(0)) for _ in range(3)]
    await settle()
    turn.publish(Text("first"))
    await settle()
    late = asyncio.create_task(read(1))
    ending.set_result(None)
    async with asyncio.timeout(10):  # less than a keep-alive, which would wake a forgotten reader
        assert await asyncio.gather(*early, late) == [*[["first", "a"]] * 3, ["a"]]
    assert await read(0) == ["first", "a"]


@pytest.mark.parametrize(("ran", "second"), [(False, "completed"), (True, "approval_used")])
async def test_an_answer_that_the_framework_refuses_keeps_the_pause_if_nothing_ran(ran, second):
    server, call = make_server(), ToolCall("1", "pay", {})

    async def run(run):
        if not run.answers.decisions:
            return Outcome("paused", [call])
        if run.answers.decisions[call.id].reason == "bad":
            if ran:
                run.tool_calls.before(call)
            raise ApiError("invalid_request", "It does not fit.")
        return Outcome(run.state)

    server.agent.adapter.run = run
    [approval] = (await start(server, "a", "hi").result()).approvals
    turns = [start(server, "a", Answers({approval: Decision(True, reason=r)})) for r in ("bad", "")]
    await server.turns.drain()
    assert [turn.outcome for turn in turns] == ["invalid_request", second]


async def test_a_question_can_be_answered_again_after_a_failure():
    server, call = make_server(), ToolCall("1", "interrupt", {})

    async def run(run):
        if not run.answers.decisions:
            return Outcome("paused", [call], {call.id: "Which city?"})
        if run.answers.decisions[call.id].answer == "Atlantis":
            raise ConnectionError
        return Outcome(run.state)

    server.agent.adapter.run = run
    [question] = (await start(server, "a", "hi").result()).approvals
    answers = [Answers({question: Decision(True, answer=a)}) for a in ("Atlantis", "Porto", "Faro")]
    turns = [start(server, "a", answer) for answer in answers]
    await server.turns.drain()
    assert [turn.outcome for turn in turns] == ["turn_failed", "completed", "approval_used"]


async def test_a_question_that_the_agent_can_no_longer_resume_gives_way_to_a_prompt():
    server, call = make_server(), ToolCall("1", "interrupt", {})

    async def run(run):
        if run.answers.decisions:
            raise UnreadableStateError("its node is gone")
        return Outcome("paused", [call], {call.id: "Which city?"})

    server.agent.adapter.run = run
    [question] = (await start(server, "a", "hi").result()).approvals
    answer = Answers({question: Decision(True, answer="Porto")})
    turns = [start(server, "a", given) for given in (answer, "Start over")]
    await server.turns.drain()
    assert [turn.outcome for turn in turns] == ["session_incompatible", "paused"]
