"""Deleted turns leave their session, unless a living turn descends from them."""

import pytest

from app.server import Caller
from app.server.core.errors import NoSessionError
from app.server.core.events import Prompt
from app.server.core.files import File
from app.server.sessions import transcript
from app.server.sessions.erasure import erase
from app.server.turns.values import TurnRequest
from tests.sessions.site import Site
from tests.sessions.stored import KEY, audited
from tests.turns.in_process import keep_checkpoints, make_server, start


def branching(checkpoints=10, **settings):
    server = make_server(**settings)
    keep_checkpoints(server, checkpoints)
    return server


async def say(server, prompt, parent=None, **fields):
    turn = start(server, "a", prompt, parent=parent, branch=True, **fields)
    await turn.result()
    return turn.record


async def delete(server, *dead):
    async with server.sessions.hold(KEY) as session:
        await erase(session, dead)
        await session.save({}, release=True)
    return audited(server)


async def test_deleted_branches_never_fill_the_session():
    server, sizes = branching(max_session_bytes=40_000), []
    await say(server, "root " * 1000)
    for number in range(2, 110):
        await say(server, "secret " * 400, parent=1, idempotency=(f"key {number}", "digest"))
        head, parts = await delete(server, *range(2, number + 1))
        sizes.append(head.size)
    assert len(set(sizes)) == 1
    assert (head.tip, head.erased, head.idempotency) == (1, [(2, 109)], {})
    assert b"secret" not in b"".join(parts.values())


async def test_a_deleted_turn_stays_until_its_descendants_are_deleted():
    server = branching()
    for prompt, parent in (("one", 0), ("two", 1), ("three", 2), ("aside", 1)):
        await say(server, prompt, parent)
    assert (await delete(server, 1, 2))[0].turns() == [1, 2, 3, 4]
    head, _ = await delete(server, 1, 2, 3)
    assert (head.turns(), head.tip, head.title) == ([1, 4], 4, "one")
    session = await server.sessions.read(KEY)
    shown = (await transcript.of_session(session))["messages"]
    assert [message["content"] for message in shown[::2]] == ["one", "aside"]
    with pytest.raises(NoSessionError):
        await session.records([3])


async def test_the_last_turn_is_the_last_that_is_left():
    server = branching()
    await say(server, "one")
    second = await say(server, "two")
    await delete(server, 2)
    assert (await server.watcher.join(KEY, 2, second.attempt)).record.prompt == "one"
    head, parts = await delete(server, 1)
    assert (head.tip, head.title, parts) == (0, "", {})
    with pytest.raises(NoSessionError):
        await server.watcher.join(KEY)
    assert (await say(server, "anew")).turn == 3
    assert audited(server)[0].title == "anew"


async def test_a_tip_whose_snapshot_has_gone_goes_on_from_its_text():
    server, seeds = branching(checkpoints=0), []
    await say(server, "one")
    await say(server, "two")
    assert (await delete(server, 2))[0].tip == 1
    run = server.agent.adapter.run
    server.agent.adapter.run = lambda given: seeds.extend(given.seed) or run(given)
    assert "transcript" in (await say(server, "three")).warnings[0]
    assert [message.content for message in seeds] == ["one", "a"]
    assert list(audited(server)[0].checkpoints) == [3]


@pytest.mark.parametrize("deleted", [[4], [3, 4], [2, 3, 4]])
async def test_a_tip_gets_back_a_snapshot_that_later_ones_were_made_from(deleted):
    site = Site(durable=True, checkpoints=0)
    prompts = await site.talk(4)
    assert list((await delete(site.server, *deleted))[0].checkpoints) == [deleted[0] - 1]
    assert ((await site.say()).warnings, site.given) == ([], prompts[: deleted[0] - 1])
    audited(site.server)


async def test_only_its_own_files_and_title_go_with_a_turn():
    server = branching()
    own, both = File.of("own.txt", None, b"own"), File.of("both.txt", None, b"both")
    for prompt in (Prompt.of("first", [own, both]), Prompt.of("second", [both])):
        request = TurnRequest(prompt, parent=0, branch=True)
        await server.turns.start(Caller("ana"), "a", "-", request).result()
    head, _ = await delete(server, 1)
    assert (list(head.files), head.title) == ([both.id], "second")


async def test_a_snapshot_that_was_set_aside_goes_too():
    server = branching(checkpoints=0, on_unreadable_state="recover")
    await say(server, "one")
    parts = server.cache.get(KEY).parts
    parts["snapshot/1"] = parts["snapshot/1"].replace(b"one", b"eno")
    await say(server, "two")
    assert audited(server)[0].set_aside == [1]
    assert (await delete(server, 1, 2))[1] == {}
