"""Chats, and parts of one chat, that have the same words."""

import asyncio

import pytest

from app.server.stores.contract import Key
from app.server.web.auth import LOCAL_USER
from tests.conversations.talking import Chat, NamedChat, Worded, talking


@pytest.fixture
async def http():
    async with talking() as http:
        yield http


async def until(condition):
    while not condition():
        await asyncio.sleep(0)


@pytest.mark.parametrize("again", ["retry", "key", "regenerate"])
@pytest.mark.parametrize("earlier", ["", "a"])
async def test_a_question_that_was_regenerated_is_approved_once(http, earlier, again):
    chat = Chat(http, keyed=again == "key")
    for prompt in (*earlier, "pay"):
        await chat.say(prompt)
    await chat.edit(len(earlier), "pay")
    await chat.approve()
    if again == "regenerate":
        reply = await http.post(chat.sent[0], json=chat.sent[1])
        assert "approval_used" in reply.text
    else:
        assert "OK." in (await chat.retry()).text
    assert http.agent.paid == 1


async def test_the_retry_of_an_approval_that_still_runs_gets_its_reply(http):
    await (chat := Chat(http)).say("pay")
    http.agent.gate = gate = asyncio.Event()
    first = asyncio.create_task(chat.approve())
    await until(lambda: http.agent.runs == 2)
    second = asyncio.create_task(chat.retry())
    await asyncio.wait([second], timeout=0.2)
    gate.set()
    await first
    assert ("OK." in (await second).text, http.agent.paid) == (True, 1)


@pytest.mark.parametrize("later_twins", [0, 17])
@pytest.mark.parametrize("keyed", [True, False])
@pytest.mark.parametrize("kind", [Chat, Worded])
async def test_a_request_that_is_repeated_does_not_run_in_a_twin(http, kind, keyed, later_twins):
    for chat in (kind(http), kind(http, keyed=keyed)):
        await chat.say("a")
    await chat.say("b")
    for _ in range(later_twins):
        await kind(http).say("a")
    runs = http.agent.runs
    assert ("OK." in (await chat.retry()).text, http.agent.runs) == (True, runs)


async def test_a_retry_that_another_process_may_have_sent_to_a_twin_is_refused(http):
    for chat in (Chat(http), Chat(http)):
        await chat.say("a")
    body = {"messages": [*chat.messages, {"role": "user", "content": "b"}]}
    reply = await http.post(chat.sent[0], json=body, headers={"x-stainless-retry-count": "1"})
    assert reply.json()["error"]["code"] == "unsafe_retry"


@pytest.mark.parametrize(("kind", "auth"), [(Chat, "none"), (Chat, None), (Worded, None)])
async def test_no_customer_gets_the_state_of_another(kind, auth):
    async with talking(auth=auth) as http:
        chats = [kind(http, f"Serve {number}") for number in range(17)]
        for chat in chats:
            await chat.say("a")
        for chat in chats:
            await chat.say("b")
            assert http.agent.state[0][1] == (None if chat is chats[0] else chat.rules)


async def test_nor_once_their_own_session_is_deleted(http):
    for chat in (Chat(http, "Serve cy"), Chat(http, "Serve dee")):
        await chat.say("a")
    await http.server.turns.delete(Key(LOCAL_USER, chat.exchanges[0].session))
    await chat.say("b")
    assert http.agent.state == [["a", None], ["b", "Serve dee"]]


async def test_a_chat_with_no_twin_may_change_its_instructions(http):
    chat = Chat(http)
    for minute, prompt in enumerate("abc"):
        chat.rules = f"It is 10:0{minute}."
        await chat.say(prompt)
    assert http.agent.state[0] == ["a", "It is 10:00."]


@pytest.mark.parametrize("last", ["last", "1"])
async def test_an_early_edit_is_not_taken_for_a_history_that_was_shortened(http, last):
    chat = NamedChat(http)
    for prompt in (*map(str, range(15)), last):
        await chat.say(prompt)
    await chat.edit(2, "edited")
    assert http.agent.heard == ["0", "1", "edited"]


async def test_nor_is_it_added_to_a_conversation(http):
    items = []
    for prompt in "abcd":
        items += [{"role": "user", "content": prompt}]
        assert (
            await http.post("/responses", json={"input": items, "conversation": "t"})
        ).is_success
        items += [{"role": "assistant", "content": "OK."}]
    for sent, status in ((items[:4], 400), (items[-4:], 200)):
        body = {"input": [*sent, {"role": "user", "content": "e"}], "conversation": "t"}
        assert (await http.post("/responses", json=body)).status_code == status
