"""When a feed's readers are woken."""

import asyncio

import pytest

from app.server.core.events import Text
from app.server.turns import feed


async def read(texts, pause=None):
    """The batches that one reader gets, as texts are added in separate steps of the loop."""
    source, batches = feed.Feed(), []

    async def follow():
        async for batch in source.follow():
            batches.append("".join(event.text for event in batch))

    reader = asyncio.create_task(follow())
    source.add()  # as when a turn begins
    for text in texts:
        await asyncio.sleep(0)
        source.add(Text(text))
        await asyncio.sleep(0)
    async with asyncio.timeout(10):  # less than a keep-alive
        while pause and "".join(batches) != texts:
            await asyncio.sleep(pause)
        source.close()
        await reader
    return batches


@pytest.mark.parametrize(("seconds", "batches"), [(60, ["a", "bcd"]), (0, list("abcd"))])
async def test_the_first_delta_goes_at_once_and_a_burst_together(seconds, batches, monkeypatch):
    monkeypatch.setattr(feed, "GATHER_SECONDS", seconds)
    assert await read("abcd") == batches


async def test_the_end_of_a_burst_does_not_wait_for_another_event():
    assert "".join(await read("abcd", pause=0.01)) == "abcd"
