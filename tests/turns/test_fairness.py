"""One user cannot take the turns or the sessions of the others."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.server import Caller
from app.server.core.events import Prompt
from app.server.stores.cache import Cache
from app.server.stores.contract import POINTERS, Key
from app.server.turns.values import TurnRequest
from tests.turns.in_process import make_server, settle


class Crowd:
    """A turn named "ana.1.b" is ana's, in her session 1, and runs until `end`."""

    def __init__(self, **settings):
        self.server = make_server(**settings)
        self.agent = self.server.agent.adapter
        self.turns = {}

    async def send(self, *names):
        for name in names:
            user, session, *_ = name.split(".")
            self.agent.endings[name] = asyncio.Future()
            request = TurnRequest(Prompt.of(name))
            self.turns[name] = self.server.turns.start(Caller(user), session, "-", request)
        await settle()

    async def end(self, *names):
        for name in names:
            self.agent.endings[name].set_result(None)
        await settle()

    @property
    def running(self):
        return sorted(self.agent.running)

    @property
    def refused(self):
        return [name for name, turn in self.turns.items() if turn.outcome == "busy"]


async def test_a_users_limit_counts_running_and_waiting_turns():
    crowd = Crowd(max_turns_per_user=3)
    await crowd.send("ana.1.a", "ana.1.b", "ana.2", "ana.3", "ana.1.c", "ben.1")
    assert crowd.refused == ["ana.3", "ana.1.c"]
    assert "AGENT_MAX_TURNS_PER_USER" in crowd.turns["ana.3"].error.message
    await crowd.end("ana.2")
    await crowd.send("ana.4")
    assert crowd.running == ["ana.1.a", "ana.4", "ben.1"]


async def test_a_freed_slot_goes_to_the_user_who_has_fewest():
    crowd = Crowd(max_running_turns=4)
    await crowd.send(*(f"ana.{n}" for n in range(5)), "ben.1", "ben.2", "ben.3", "cy.1")
    assert crowd.refused == ["ana.4", "ben.3"]  # each has an equal share already
    await crowd.end("ana.0", "ana.1")
    await crowd.send("ana.5")
    assert crowd.running == ["ana.2", "ana.3", "ben.1", "cy.1"]
    await crowd.end("ana.2")
    assert crowd.running == ["ana.3", "ben.1", "ben.2", "cy.1"]


async def test_a_sessions_queue_does_not_keep_its_slot():
    crowd = Crowd(max_running_turns=2)
    await crowd.send("ana.1.a", "ana.1.b", "ana.1.c", "ana.2", "ben.1")
    await crowd.end("ana.1.a")
    assert crowd.running == ["ana.2", "ben.1"]
    await crowd.end("ben.1")
    assert crowd.running == ["ana.1.b", "ana.2"]


async def test_a_user_with_no_slot_is_lent_one_while_there_are_any_to_lend(monkeypatch):
    monkeypatch.setattr("app.server.turns.slots.PATIENCE_SECONDS", 0)
    crowd = Crowd(max_running_turns=8)
    await crowd.send(*(f"ana.{n}" for n in range(8)), "ben.1", "ben.2", "cy.1", "di.1")
    assert crowd.running[8:] == ["ben.1", "cy.1"]
    await crowd.end("cy.1")
    assert (crowd.running[8:], crowd.refused) == (["ben.1", "di.1"], [])


async def test_a_wait_ends_with_a_cancel_or_with_the_turn_timeout():
    crowd = Crowd(max_running_turns=2, turn_timeout_seconds=0.3)
    crowd.agent.endings["long"] = asyncio.Future()
    for session in "12":
        crowd.server.turns.start(Caller("ana"), session, "-", TurnRequest(Prompt.of("long")), True)
    await crowd.send("ben.1", "cy.1", "di.1")
    assert crowd.refused == ["di.1"]  # the line is full
    assert await crowd.server.turns.cancel(Key("ben", "1"))
    await asyncio.gather(*(turn.result() for turn in crowd.turns.values()), return_exceptions=True)
    assert [turn.outcome for turn in crowd.turns.values()] == ["cancelled", "busy", "busy"]


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(*map(st.sampled_from, ("sssec", "aabc", "123"))), min_size=10))
def test_no_slot_is_lost_or_made_up(steps):
    async def play():
        crowd = Crowd(max_running_turns=3, max_turns_per_user=5)
        for number, (action, user, session) in enumerate(steps):
            if action == "s":
                await crowd.send(f"{user}.{session}.{number}")
            elif action == "e":
                await crowd.end(*[n for n in crowd.running if n.startswith(f"{user}.{session}")])
            else:
                await crowd.server.turns.cancel(Key(user, session))
                await settle()
            wanting = {turn.key for turn in crowd.turns.values() if not turn.done}
            assert len(crowd.running) == min(3, len(wanting))

    asyncio.run(play())


def users(cache):
    return "".join(sorted(key.user for key, _ in cache.items()))


@pytest.mark.parametrize("limits", [(8, 1000), (1000, 80)], ids=["count", "bytes"])
@pytest.mark.parametrize("space", ["sessions", POINTERS])
def test_a_flood_of_sessions_pushes_out_its_own(limits, space):
    cache = Cache(*limits)
    for number, user in enumerate("bbcd"):
        cache.put(Key(user, str(number)), None, 10)
    for number in range(50):
        cache.put(Key("a", str(number), space), None, 10)
    assert [key.session_id for key, _ in cache.items()] == [*"0123", "46", "47", "48", "49"]
    cache.put(Key("e", "new"), None, 10)
    assert users(cache) == "aaabbcde"


def test_sessions_in_use_push_out_no_other_users():
    cache, keys = Cache(1000, 80), [Key("a", "1"), Key("a", "2")]
    cache.put(Key("b", "1"), None, 10)
    with cache.pinned(keys[0]), cache.pinned(keys[1]):
        for key in keys:
            cache.put(key, None, 60)
        assert users(cache) == "aab"
    assert (users(cache), cache.size) == ("ab", 70)


def test_among_modest_users_the_least_recently_used_goes():
    cache = Cache(8, 100)
    for number, user in enumerate("bcdefghaa"):
        cache.put(Key(user, str(number)), None, 10)
    assert users(cache) == "aacdefgh"
    cache.put(Key("z", "large"), None, 60)
    assert users(cache) == "aaghz"


async def test_the_memory_store_keeps_the_others_sessions():
    crowd = Crowd(cache_max_sessions=4)
    for name in ("ben.1.a", *(f"ana.{n}" for n in range(9)), "ben.1.b"):
        await crowd.send(name)
        await crowd.end(name)
    assert crowd.turns["ben.1.b"].record.turn == 2
