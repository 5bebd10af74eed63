"""Pauses, failed resumes, held replies and recovery, around an agent that each test writes."""

import asyncio
import json
from contextlib import suppress

import pytest

from app.server import current_turn
from app.server.adapters.contract import ExternalTool, Outcome
from app.server.conversations import cancelling
from app.server.conversations.addresses import Address
from app.server.core.errors import StoreUnavailableError, UnreadableStateError
from app.server.core.events import Answers, Decision, Text, ToolCall
from app.server.sessions import transcript
from app.server.sessions.formats import WITHHELD, snapshot_name
from app.server.stores.contract import Change, Key
from app.server.turns.origins import RECOVERED
from app.server.turns.resumes import MAY_HAVE_RUN, NOT_STARTED, abandon
from tests.harness.texts import mentions
from tests.turns.in_process import make_server, settle, start

KEY = Key("ana", "a")
PAY, MAIL, LOCATE = (ToolCall(name, name, {}) for name in ("pay", "mail", "locate"))
IN_CLIENT = [ExternalTool("locate", "", {})]
SECRET = "Paid from account 4417."


class Chat:
    def __init__(self, filters=(), **settings):
        self.server = make_server(**settings)
        self.adapter = self.server.agent.adapter
        self.adapter.filters, self.adapter.check_tools = filters, lambda tools: None
        self.paid = 0

    def start(self, given, agent, **fields):
        self.adapter.run = agent
        return start(self.server, "a", given, **fields)

    async def turn(self, given, agent, **fields):
        turn = self.start(given, agent, **fields)
        with suppress(Exception):
            await turn.result()
        return turn

    async def pause(self):
        """Returns the approval of a payment."""
        return approving(await self.turn("Pay.", waits_for(PAY)))

    def pay(self, run):
        if not isinstance(run.tool_calls.before(PAY), str):
            self.paid += 1
            current_turn().state["paid"] = True
            run.tool_calls.after(PAY.id, SECRET)
            run.reply.result(PAY.id, SECRET)

    def pays_then(self, agent):
        async def run(run):
            self.pay(run)
            run.model_call("agent", helper=False).close()
            await settle()
            return await agent(run)

        return run

    async def next_prompt(self):
        """What the agent is then told of the calls, and what their tools had stored."""
        seen = []

        async def agent(run):
            seen.append(({call.id: text for call, text in run.settled}, current_turn().state))
            return Outcome("done")

        assert (await self.turn("Did it work?", agent)).outcome == "completed"
        return seen[0]

    async def shown(self):
        session = await self.server.sessions.find(KEY)
        failure = session.head.last_error
        return json.dumps([await transcript.of_session(session), failure and failure.tool_calls])


def approving(turn, approved=True):
    return Answers(dict.fromkeys(turn.record.approvals, Decision(approved)))


def waits_for(call, state="paused"):
    async def run(run):
        run.reply.end(f"Before {call.id}. ", key=call.id)
        return Outcome(state, [call], unfiltered=True)

    return run


async def answers(run):
    run.reply.end("Done.")
    return Outcome("done")


async def fails(run):
    raise ConnectionError


async def hangs(run):
    await asyncio.Future()


async def test_a_resume_that_commits_leaves_no_ending():
    chat = Chat()
    approval = await chat.pause()
    assert (await chat.turn(approval, chat.pays_then(answers))).outcome == "completed"
    assert (await chat.turn(approval, answers)).outcome == "approval_used"
    assert not (await chat.server.sessions.find(KEY)).head.endings
    assert await chat.next_prompt() == ({}, {"paid": True})


@pytest.mark.parametrize("agent", [fails, hangs])
async def test_a_resume_that_fails_or_is_cancelled_keeps_what_its_call_did(agent):
    chat = Chat()
    turn = chat.start(approval := await chat.pause(), chat.pays_then(agent))
    for _ in range(3):
        await settle()
    await chat.server.turns.cancel(KEY)
    await settle()
    assert turn.outcome == ("turn_failed" if agent is fails else "cancelled")
    assert (await chat.turn(approval, answers)).outcome == "approval_used"
    assert SECRET in await chat.shown()
    assert await chat.next_prompt() == ({"pay": SECRET}, {"paid": True})


async def test_a_denial_that_fails_drops_its_exchange():
    chat = Chat()
    paused = await chat.turn("Pay.", waits_for(PAY))
    await chat.turn(approving(paused, False), fails)
    assert "Pay." not in await chat.shown()
    assert await chat.next_prompt() == ({}, {})


@pytest.mark.parametrize("ticks", range(0, 70, 3))
async def test_a_stop_at_any_moment_leaves_the_truth(ticks):
    chat = Chat()
    turn = chat.start(approval := await chat.pause(), chat.pays_then(answers))
    for _ in range(ticks):
        await asyncio.sleep(0)
    await chat.server.turns.cancel(KEY)
    with suppress(Exception):
        await turn.result()
    again = await chat.turn(approval, chat.pays_then(answers))
    settled, state = await chat.next_prompt()
    assert state == ({"paid": True} if chat.paid else {})
    if "completed" in (turn.outcome, again.outcome):
        assert (chat.paid, settled) == (1, {})
    else:
        assert (chat.paid, settled) in [(1, {"pay": SECRET}), (0, {"pay": NOT_STARTED})]


@pytest.mark.parametrize("lands", [False, True])
@pytest.mark.parametrize("failing", range(3))
async def test_a_failure_of_any_write_neither_repeats_a_call_nor_jams_the_session(failing, lands):
    chat, writes = Chat(), []
    approval, store = await chat.pause(), chat.server.store
    commit = store.commit_surely

    async def flaky(*arguments):
        writes.append(is_lost := len(writes) == failing)
        if lands or not is_lost:
            await commit(*arguments)
        if is_lost:
            raise StoreUnavailableError

    store.commit_surely = flaky
    for _ in range(2):
        await chat.turn(approval, chat.pays_then(answers))
    settled, _ = await chat.next_prompt()
    assert any(writes)
    assert (chat.paid, settled) in [(1, {}), (1, {"pay": SECRET}), (0, {"pay": MAY_HAVE_RUN})]


async def test_a_call_that_is_recorded_as_not_started_never_starts():
    chat = Chat()

    async def swallows_the_cancel(run):
        with suppress(asyncio.CancelledError):
            await asyncio.Future()
        chat.pay(run)

    chat.start(await chat.pause(), swallows_the_cancel)
    await settle()
    await chat.server.turns.cancel(KEY)
    await settle()
    assert await chat.next_prompt() == ({"pay": NOT_STARTED}, {})
    assert not chat.paid


async def test_what_pauses_withhold_goes_out_once_the_filters_have_run():
    chat = Chat(["a filter"])
    second = await chat.turn(await chat.pause(), chat.pays_then(waits_for(MAIL)))
    assert second.feed.events == [MAIL]
    assert not mentions(await chat.shown(), "4417")

    async def filters(run):
        run.reply.result(MAIL.id, "Sent.")
        run.reply.revise_result(PAY.id, "Paid.")
        run.reply.revise("First. ", key=PAY.id)
        return await answers(run)

    last = await chat.turn(approving(second), filters)
    assert [result for _, result in last.record.calls()] == ["Paid.", "Sent."]
    assert last.record.events[-1] == Text("First. Before mail. Done.")


@pytest.mark.parametrize("agent", [fails, waits_for(MAIL, state={"no JSON"})])
async def test_a_held_result_of_a_failed_resume_is_for_the_model_alone(agent):
    chat = Chat(["a filter"])
    turn = await chat.turn(await chat.pause(), chat.pays_then(agent))
    assert turn.outcome == "turn_failed"
    assert not mentions(await chat.shown() + json.dumps(turn.error.tool_calls), "4417")
    assert (await chat.next_prompt())[0] == {"pay": SECRET}


async def test_a_prompt_in_place_of_a_clients_result_keeps_a_withheld_result():
    chat = Chat(["a filter"])
    await chat.turn(await chat.pause(), chat.pays_then(waits_for(LOCATE)), client_tools=IN_CLIENT)
    assert (await chat.next_prompt())[0]["pay"] == SECRET
    assert WITHHELD in (shown := await chat.shown())
    assert not mentions(shown, "4417")


async def test_a_pause_that_is_cancelled_never_says_that_a_withheld_call_did_not_start():
    chat = Chat(["a filter"])
    second = await chat.turn(await chat.pause(), chat.pays_then(waits_for(MAIL)))
    async with chat.server.sessions.hold_if_free(KEY) as session:
        await abandon(session, second.record)
    assert (await chat.next_prompt())[0] == {"pay": MAY_HAVE_RUN, "mail": NOT_STARTED}


async def test_a_cancelled_task_keeps_the_result_that_its_pause_withheld():
    chat = Chat(["a filter"])
    second = await chat.turn(await chat.pause(), chat.pays_then(waits_for(MAIL)))
    await cancelling.drop(chat.server, Address.new(KEY, second.record.turn), second.record)
    assert (await chat.next_prompt())[0] == {"pay": SECRET, "mail": NOT_STARTED}
    assert not mentions(await chat.shown(), "4417")


async def test_a_pause_that_the_agent_cannot_resume_does_not_hold_up_prompts():
    chat = Chat()

    async def has_changed(run):
        raise UnreadableStateError("its tool is gone")

    assert (await chat.turn(await chat.pause(), has_changed)).outcome == "session_incompatible"
    assert await chat.next_prompt() == ({}, {})


async def test_state_that_the_agent_cannot_read_is_recovered_from_text():
    chat = Chat(on_unreadable_state="recover")
    await chat.turn("Hello.", answers)

    async def has_changed(run):
        if run.state:
            raise UnreadableStateError("it has changed")
        assert [message.content for message in run.seed] == ["Hello.", "Done."]
        return await answers(run)

    assert (await chat.turn("Again.", has_changed)).record.warnings == [RECOVERED]


async def test_a_damaged_snapshot_of_a_pause_that_is_passed_over_is_recovered_too():
    chat = Chat(on_unreadable_state="recover")
    await chat.turn("Hello.", answers)
    await chat.turn("Where am I?", waits_for(LOCATE), client_tools=IN_CLIENT)
    lease = await chat.server.store.acquire(KEY)
    await chat.server.store.commit(
        lease, Change(lease.head, 1, {snapshot_name(2): b"?"}, []), release=True
    )
    turn = await chat.turn("Never mind.", answers)
    assert (turn.outcome, turn.record.warnings) == ("completed", [RECOVERED])
