"""In process: what a served stream would need a filter, or a long silence, to show."""

import asyncio

from a2a.types import StreamResponse

from app.server.conversations.addresses import Address
from app.server.conversations.tasks import Exchange
from app.server.core.events import Reasoning, Replace, Text
from app.server.protocols.a2a import routes
from app.server.protocols.a2a.streams import Live
from app.server.sessions.formats import Record
from app.server.stores.contract import Key
from tests.a2a_protocol.clients import assembled


def test_text_that_a_filter_took_back_is_replaced():
    live = Live(Exchange(Address.new(Key("ana", "s"), 1), running=Record(turn=1)))
    events = [Text("pin "), Reasoning("hm"), Text("1234"), Replace("pin ****"), Text(", ok")]

    updates = live.updates(list(enumerate(events)))

    assert assembled(StreamResponse(artifact_update=each) for each in updates) == ["pin ****, ok"]


async def test_a_silent_stream_is_kept_alive_until_its_reader_leaves(monkeypatch):
    monkeypatch.setattr(routes, "KEEPALIVE_SECONDS", 0.01)
    stopped = asyncio.Event()

    async def events():
        yield {"data": "{}"}
        try:
            await asyncio.Event().wait()
        finally:
            stopped.set()

    frames = routes._frames(events())
    while await anext(frames) != b"data: {}\n\n":
        pass
    assert [await anext(frames) for _ in "12"] == [routes.KEEPALIVE] * 2
    await frames.aclose()
    await asyncio.wait_for(stopped.wait(), 10)
