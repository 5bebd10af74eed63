"""A saved thread as one run: its messages, its state, the turn that is running, what it waits for."""

from collections.abc import AsyncGenerator, Iterable, Iterator
from itertools import groupby

from ag_ui import core as ag

from ...conversations.threads import look, prompt_id, seed_ids
from ...core.errors import NoSessionError
from ...core.events import Event, Text
from ...sessions.formats import Record
from ...sessions.transcript import standing_alone
from ...stores.contract import Key
from ...turns import shapes
from ...web.replies import KEEPALIVE
from ...web.server import Server
from .events import encode, files, outcome, warnings
from .messages import Messages
from .page import PageState
from .parts import FOLLOWED_BY, content_of

# A client keeps the messages that it knows in their places, and puts the others after them.
CLEARED = ag.MessagesSnapshotEvent(messages=[])


async def frames(
    server: Server, key: Key, agent: str | None, body: ag.RunAgentInput
) -> AsyncGenerator[bytes, None]:
    """All but the first event. Raises the error of a running turn that fails."""
    last = ag.RunFinishedEvent(thread_id=body.thread_id, run_id=body.run_id)
    try:
        session, records, live = await look(server.watcher, key)
    except NoSessionError:  # clients connect to each new thread too
        yield encode(last.model_copy(update={"outcome": outcome(Record())}))
        return
    if agent:
        server.turns.roster.of(session, agent)
    if live and records and live.record.prompt is None:
        records[-1].ending = None  # the turn that resumes it has the last word
    messages = _transcript(records, live.record if live else None)
    state = PageState(body.state, server.agent.adapter.framework)
    await state.read(session)
    yield encode(*[CLEARED] * bool(body.messages), messages.snapshot(), state.snapshot(state.saved))
    if session.warnings:
        yield encode(*warnings(Record(warnings=session.warnings)))
    if live:
        seed = live.record.seed
        async for batch in live.follow():
            made = (each for _, event in batch for each in messages.add(event))
            yield encode(*made) or KEEPALIVE
        yield encode(*messages.end_turn())
        if live.error:
            raise live.error
        records.append(live.record)
        if live.record.seed != seed:  # which other processes see only once it is saved
            yield encode(CLEARED, _transcript(records).snapshot())
        await state.read(await server.sessions.read(key))
        yield encode(*warnings(live.record), state.snapshot(state.saved))
    last.outcome = outcome(records[-1] if records else Record())
    yield encode(*files(*records), last)


def _transcript(records: list[Record], running: Record | None = None) -> Messages:
    messages, asked, records = Messages([]), None, standing_alone(records)
    for record in [*records, running] if running else records:
        for name, old in zip(seed_ids(record), record.seed, strict=True):
            kind = ag.UserMessage if old.role == "user" else ag.AssistantMessage
            messages.append(kind(id=name, content=old.content))
        if record.prompt is not None:
            if asked:
                asked.metadata = {FOLLOWED_BY: prompt_id(record)}
            asked = ag.UserMessage(id=prompt_id(record), content=content_of(record))
            messages.append(asked)
        messages.begin_turn(set(), record.resumed)
        if record is not running:
            messages.take(_whole(record))
        if record.ending:
            messages.begin_turn(set(), record.ending.calls)
            messages.take(record.ending.shown())
    return messages


def _whole(record: Record) -> Iterator[Event]:
    """Its events with each text in one piece, and with its speakers unless a filter lost them."""
    events: Iterable[Event] = record.events
    if "" not in record.shape:
        events = (event for _, event in shapes.numbered(record))
    for is_text, group in groupby(events, lambda event: isinstance(event, Text)):
        if is_text:
            yield Text("".join(event.text for event in group if isinstance(event, Text)))
        else:
            yield from group
