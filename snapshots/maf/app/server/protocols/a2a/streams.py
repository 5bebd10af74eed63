"""Follows a task, in whichever process it runs, until it ends or waits for input."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterator

from a2a.types import Artifact, Part, TaskArtifactUpdateEvent, TaskStatusUpdateEvent
from google.protobuf.json_format import ParseDict  # type: ignore[import-untyped, unused-ignore]

from ...conversations import tasks
from ...conversations.addresses import Address
from ...conversations.tasks import Exchange
from ...core.events import Event, Progress, Replace, Text
from ...sessions.formats import Record
from ...turns.watching import Watcher
from ...web.server import Server
from . import replies

Update = TaskArtifactUpdateEvent | TaskStatusUpdateEvent
POLL_SECONDS = 0.5


def as_it_began(exchange: Exchange, turn: int) -> Exchange:
    """So that a stream has the same shape however soon its turn ends."""
    if exchange.running:
        return exchange
    earlier = [record for record in exchange.records if record.turn < turn]
    running = next((record for record in exchange.records if record.turn >= turn), Record())
    return Exchange(exchange.address, earlier, running, at=exchange.at)


async def settled(watcher: Watcher, exchange: Exchange) -> Exchange:
    while exchange.running:
        async for _ in _batches(watcher, exchange.address, exchange.running):
            pass
        exchange = await tasks.find(watcher, exchange.address)
    return exchange


async def updates(server: Server, exchange: Exchange) -> AsyncGenerator[Update]:
    """What happens after `exchange`. If that waits for input, so does this."""
    address, known = exchange.address, len(exchange.records)
    while exchange.waits and len(exchange.records) == known:
        await asyncio.sleep(POLL_SECONDS)
        exchange = await tasks.find(server.watcher, address)
        if exchange.running:
            yield _status(exchange)
    while True:
        live = Live(exchange)
        if exchange.running:
            async for batch in _batches(server.watcher, address, exchange.running):
                for update in live.updates(batch):
                    yield update
            exchange = await tasks.find(server.watcher, address)
        saved, known = exchange.records[known:], len(exchange.records)
        if live.has_text and not (saved and saved[0].text):  # what went out was not kept
            yield _artifact(address, replies.reply(live.turn, ""), last=True)
        for record in saved:  # whole, for clients that keep only an artifact's last chunk
            for artifact in await replies.artifacts(server.sessions, address, record):
                yield _artifact(address, artifact, last=True)
        if not exchange.running:
            yield _status(exchange)
            return


class Live:
    """The updates of one running turn."""

    def __init__(self, exchange: Exchange) -> None:
        self.turn = exchange.running.turn if exchange.running else 0
        self.has_text = False
        self._exchange = exchange

    def updates(self, batch: list[tuple[int, Event]]) -> Iterator[Update]:
        address = self._exchange.address
        for position, event in batch:
            if isinstance(event, Text | Replace):
                append, self.has_text = self.has_text and isinstance(event, Text), True
                yield _artifact(address, replies.reply(self.turn, event.text), append=append)
            elif isinstance(event, Progress):
                name, parts = f"progress-{self.turn}-{position}", [Part(text=event.message)]
                update = _status(self._exchange)
                update.status.message.CopyFrom(replies.agent_message(address, name, parts))
                yield update


async def _batches(
    watcher: Watcher, address: Address, running: Record
) -> AsyncIterator[list[tuple[int, Event]]]:
    turn = await watcher.join(address.key, running.turn, running.attempt)
    if turn.record.attempt == running.attempt:  # else it has failed, and another has begun
        async for batch in turn.follow():
            yield batch


def _status(exchange: Exchange) -> TaskStatusUpdateEvent:
    address = exchange.address
    update = TaskStatusUpdateEvent(
        task_id=address.id, context_id=address.key.session_id, status=replies.status(exchange)
    )
    ParseDict(replies.metadata(exchange), update.metadata)
    return update


def _artifact(
    address: Address, artifact: Artifact, *, append: bool = False, last: bool = False
) -> TaskArtifactUpdateEvent:
    return TaskArtifactUpdateEvent(
        task_id=address.id,
        context_id=address.key.session_id,
        artifact=artifact,
        append=append,
        last_chunk=last,
    )
