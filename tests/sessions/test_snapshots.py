"""Chains of snapshots under random use and damage, in this process."""

import json
from contextlib import suppress

import pytest

from app.server import Caller
from app.server.cli.sessions.archive import export_session, import_session
from app.server.core.errors import ApiError
from app.server.core.events import Answers, Decision, Prompt
from app.server.core.settings import Settings
from app.server.sessions import snapshots, transcript
from app.server.sessions.erasure import erase
from app.server.sessions.formats import encode
from app.server.stores.agentcore.store import AgentCoreStore
from app.server.turns import spoken
from app.server.turns.values import TurnRequest
from tests.sessions.site import WINDOW, Site
from tests.sessions.stored import KEY, audited


@pytest.mark.parametrize("durable", [False, True])
@pytest.mark.parametrize("seed", range(3))
async def test_any_use_keeps_each_checkpoints_state_and_no_garbage(seed, durable):
    site, states, dead, deltas = Site(durable, seed=seed), {0: None}, set(), 0
    await site.say()
    states[1], chance = [(await site.server.watcher.join(KEY)).record.prompt], site.chance
    for _ in range(120):
        head, _ = audited(site.server)
        deltas += any(checkpoint.base for checkpoint in head.checkpoints.values())
        settled = [turn for turn, checkpoint in head.checkpoints.items() if not checkpoint.paused]
        parent = chance.choice(settled) if chance.random() < 0.2 else head.tip
        if chance.random() < 0.2:
            site.restart()
        if chance.random() < 0.1:
            dead |= {head.turn - back for back in range(chance.randrange(5))} - {0}
            async with site.server.sessions.hold(KEY) as session:
                await erase(session, dead)
                await session.save({}, release=True)
        elif head.checkpoints[parent].paused:
            [paused] = await (await site.server.sessions.read(KEY)).records([parent])
            reason = chance.choice(["", "", "invalid_request", "turn_failed"])
            answers = Answers(dict.fromkeys(paused.approvals, Decision(True, reason=reason)))
            with suppress(*[ApiError] * bool(reason)):
                states[(await site.say(answers)).turn] = states[parent]
            assert site.given == states[parent]
        else:
            prompt = chance.choice(["", "", "", "pause"])
            size, branch = chance.choice([10, 1500, 1500]), chance.random() < 0.8
            record = await site.say(prompt, size, parent=parent, branch=branch)
            assert site.given == (states[parent] if head.checkpoints[parent].size else None)
            states[record.turn] = [*(site.given or []), record.prompt][-WINDOW:]
    assert deltas > 40


async def test_a_cold_load_and_what_is_stored_stay_bounded():
    site = Site(durable=True, checkpoints=0)
    first = (await site.say()).prompt
    for _ in range(100):
        site.restart()
        await site.say()
        head, parts = audited(site.server)
        assert len(site.snapshots_read) <= snapshots.MAX_GROWTH * WINDOW
        assert head.size - head.fixed_size <= snapshots.MAX_GROWTH * WINDOW * 3500
        assert len(encode(head)) < 500
    assert [name for name, data in parts.items() if first.encode() in data] == ["turn/1"]


async def test_small_turns_on_a_large_state_make_no_endless_chain(monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_LINKS", 4)
    site = Site(durable=True)
    await site.say(size=50_000)
    await site.talk(4, size=10)
    head, _ = audited(site.server)
    assert (head.chain(4), head.chain(5)) == ([1, 2, 3, 4], [5])


async def test_the_memory_store_which_reads_a_chain_each_turn_keeps_it_short(monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_LINKS", 32)
    site = Site(durable=False)
    await site.say(size=50_000)
    await site.talk(4, size=10)
    head, _ = audited(site.server)
    assert (head.chain(4), head.chain(5)) == ([1, 2, 3, 4], [5])


async def test_a_replica_reads_only_what_the_others_have_added():
    site = Site(durable=True)
    prompts = await site.talk(4)
    assert site.snapshots_read == []
    cache = site.server.sessions.cache
    site.restart()
    prompts += await site.talk(2)
    site.server.sessions.cache = cache
    await site.say()
    assert (site.snapshots_read, site.given) == ([5, 6], prompts)


async def test_a_restored_backup_is_not_mixed_with_what_was_cached():
    site = Site(durable=True)
    prompts = await site.talk(2)
    backup = await export_session(site.server.store, KEY)
    await site.say()
    cache = site.server.sessions.cache
    site.restart()
    await site.server.store.delete(KEY)
    await import_session(site.server.store, backup)
    prompts += await site.talk(2)
    site.server.sessions.cache = cache
    await site.say()
    assert site.given == prompts


async def test_a_store_whose_old_parts_expire_gets_whole_snapshots():
    site = Site(durable=True)
    site.server.store.delta = AgentCoreStore(Settings(), None).delta
    await site.talk(5)
    assert audited(site.server)[0].chain(5) == [5]


@pytest.mark.parametrize("durable", [False, True])
async def test_old_checkpoints_give_way_before_a_turn_is_refused(durable):
    turns = {}
    for checkpoints in (0, 10):
        site = Site(durable, checkpoints, max_session_bytes=150_000)
        kept = []
        with pytest.raises(ApiError) as refusal:
            while True:
                await site.say()
                kept.append(len(audited(site.server)[0].checkpoints))
        assert refusal.value.code == "session_full"
        turns[checkpoints] = len(kept)
    assert (max(kept), kept[-1]) == (11, 1)
    assert turns[10] == turns[0] >= 38  # their records alone take 130 kB


async def test_branches_give_way_before_the_turn_that_they_start_from():
    site = Site(max_session_bytes=100_000)
    await site.say()
    await site.talk(20, parent=1, branch=True)
    assert sorted(audited(site.server)[0].checkpoints)[0] == 1
    assert 2 not in audited(site.server)[0].checkpoints


@pytest.mark.parametrize("durable", [False, True])
async def test_abandoned_pauses_give_way_too(durable):
    site, settled = Site(durable, max_session_bytes=150_000), 0
    for _ in range(24):  # their records take 100 kB
        settled = (await site.say(parent=settled, branch=True)).turn
        await site.say("pause", 1, branch=True)
    assert audited(site.server)[0].paused


@pytest.mark.parametrize("words", ["approve", "something else"])
async def test_a_client_with_only_text_gets_past_a_pause_that_cannot_be_read(words):
    site = Site(on_unreadable_state="recover")
    await site.say("pause")
    site.server.cache.get(KEY).parts["snapshot/1"] = b"damaged"
    turns, session = site.server.turns, await site.server.sessions.read(KEY)
    ask = await spoken.heard(turns, session, Caller("ana"), "-", TurnRequest(Prompt.of(words)))
    record = await turns.start(Caller("ana"), "a", "-", ask).result()
    assert (record.prompt, len(record.warnings)) == (words, 1)


def spoilt(chance, data):
    place = chance.randrange(len(data))
    flipped = bytes([data[place] ^ 1 << chance.randrange(8)])
    return chance.choice([data[:place], data[:place] + flipped + data[place + 1 :]])


async def stored_session(**settings):
    site = Site(**settings)
    prompts = await site.talk(WINDOW)
    assert audited(site.server)[0].chain(WINDOW) == list(range(1, WINDOW + 1))
    return site, prompts


async def test_damage_anywhere_is_reported_or_harmless_and_nothing_is_lost():
    site, prompts = await stored_session()
    stored, chance, codes = site.server.cache.get(KEY), site.chance, set()
    head, parts = stored.head, dict(stored.parts)
    for _ in range(300):
        name = chance.choice(["head", *parts])
        if name == "head":
            stored.head = spoilt(chance, head)
        elif chance.random() < 0.2:
            del stored.parts[name]
        else:
            stored.parts[name] = spoilt(chance, parts[name])
        before = stored.head, dict(stored.parts)
        with pytest.raises(ApiError) as refusal:
            await site.say(save=False)
            assert (name[:4], site.given) == ("turn", prompts)  # which a turn does not read
            await transcript.of_session(await site.server.sessions.read(KEY))
        codes.add(refusal.value.code)
        assert (stored.head, stored.parts) == before
        stored.head, stored.parts = head, dict(parts)
    assert codes - {"session_incompatible"} == {"session_corrupt"}  # a flip can raise the format


async def test_recovery_keeps_the_whole_chain_for_repair():
    site, _ = await stored_session(on_unreadable_state="recover", checkpoints=1)
    parts = site.server.cache.get(KEY).parts
    parts["snapshot/2"] = parts["snapshot/2"][::-1]
    before = dict(parts)
    assert (await site.say()).warnings
    await site.talk(20)
    assert audited(site.server)[1].items() >= before.items()


async def test_an_archive_is_taken_whole_or_not_at_all():
    site, prompts = await stored_session()
    line, other = await export_session(site.server.store, KEY), Site()
    store = other.server.store
    for _ in range(300):
        with suppress(ApiError):
            await import_session(
                store, spoilt(site.chance, line.encode()).decode(errors="surrogateescape")
            )
        for key, _ in list(other.server.cache.items()):  # its names may be edited
            assert audited(other.server, key) == audited(site.server)
            await store.delete(key)
    for field in json.loads(line):
        for value in (None, -1.5, "", [], {"a": 1}):
            with suppress(ApiError):
                await import_session(store, json.dumps(json.loads(line) | {field: value}))
            await store.delete(KEY)
    assert await import_session(store, line)
    await other.say()
    assert other.given == prompts
