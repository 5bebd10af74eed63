"""What a feature may add to the write that notes a failed turn."""

import asyncio

import pytest

from app.server.core.errors import ApiError
from app.server.sessions.formats import Attempt
from app.server.stores.contract import Key
from app.server.turns.values import Feature
from tests.turns.in_process import make_server, settle, start

KEY = Key("ana", "s")


class Noting(Feature):
    def __init__(self):
        self.heard = []

    async def before_failure(self, session, turn, failure):
        self.heard.append((turn is not None, failure.code))
        session.head.notes["failed"] = failure.code
        return True


def test_a_feature_keeps_a_failed_first_turn_and_notes_it():
    async def scenario():
        server = make_server()
        server.features.append(feature := Noting())
        server.agent.adapter.endings["a"] = asyncio.Future()
        turn = start(server, "s", "a")
        await settle()
        await server.turns.running(KEY).rename("t")  # which writes the session
        await server.turns.cancel(KEY)
        with pytest.raises(ApiError):
            await turn.result()
        assert feature.heard == [(True, "cancelled")]
        assert (await server.sessions.read(KEY)).head.notes["failed"] == "cancelled"

    asyncio.run(scenario())


@pytest.mark.parametrize("is_read_first", [True, False])
def test_a_feature_hears_once_of_a_turn_whose_process_died(is_read_first):
    async def scenario():
        server = make_server()
        server.features.append(feature := Noting())
        async with server.sessions.hold(KEY) as session:
            await session.annotate(release=True, running=Attempt(id="a", turn=1, started_at=1))
        if is_read_first:
            await server.watcher.look(KEY)
        await start(server, "s", "b").result()
        assert feature.heard == [(False, "interrupted")]
        assert (await server.sessions.read(KEY)).head.notes["failed"] == "interrupted"

    asyncio.run(scenario())
