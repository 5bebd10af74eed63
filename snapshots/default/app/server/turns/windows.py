"""Keeps a session's window in step with its turns."""

from collections.abc import Iterable, Mapping, Sequence

from pydantic import ValidationError

from app.server.adapters.tool_calls import result_text
from app.server.errors import UnreadableStateError
from app.server.events import Recorded, Text, TextMessage, ToolCall
from app.server.files import LABEL
from app.server.providers.calls import ModelCalls
from app.server.providers.window import MESSAGE_BYTES, Entry, Window, size_of
from app.server.sessions.formats import Record
from app.server.sessions.snapshots import Snapshot
from app.server.sessions.views import HeldSession


async def load(
    session: HeldSession,
    parent: int,
    snapshot: Snapshot,
    seed: Sequence[TextMessage],
    files: Mapping[str, int],
) -> Window:
    if snapshot.window is not None:
        try:
            return Window.model_validate(snapshot.window)
        except ValidationError:
            raise UnreadableStateError("its snapshot is damaged", "session_corrupt") from None
    window = Window(vetted=snapshot.native is None)
    _add_text(window, seed, files)
    for record in await session.conversation(parent) if snapshot.native is not None else ():
        _add_text(window, record.seed, files)
        if record.prompt is not None or not window.turns:  # its prompt's turn may have expired
            window.turns.append(Entry.of(record.prompt or ""))
        window.turns[-1].size += _size(record.events, None)
    return window


def storage_budget(session: HeldSession, snapshot: int, window: Window) -> int | None:
    """The window gives way when it is what would make the session too big to save."""
    free = session.max_bytes - session.head.fixed_size - snapshot
    if free > min(snapshot, session.max_bytes / 8):
        return None
    return sum(turn.size for turn in window.turns) // 2 if free > snapshot / 8 else 0


def close(calls: ModelCalls, record: Record) -> None:
    """The agent has run."""
    turn = calls.window.turns[-1]
    limit = min(filter(None, (turn.result_bytes, calls.limits.max_tool_result_bytes)), default=None)
    turn.size += _size(record.events, limit)
    if calls.filtered and not record.paused:  # or the filter would stop every later turn too
        turn.reduce("hidden")
        if [earlier.form for earlier in calls.window.turns[-3:]] == ["hidden"] * 3:
            calls.window.vetted = False  # it may be the history that the filter objects to
    if not record.paused:
        calls.window.call_ids.clear()
    record.finish_reason = calls.finish
    record.warnings += sorted(calls.warnings)


def _add_text(window: Window, messages: Iterable[TextMessage], files: Mapping[str, int]) -> None:
    for message in messages:
        if message.role == "user":
            window.turns.append(Entry.of(message.content))
            if media := {
                name: files[name] for name in LABEL.findall(message.content) if name in files
            }:
                window.add_media(media)
        else:
            window.turns[-1].size += size_of([message.content])


def _size(events: Iterable[Recorded], result_bytes: int | None) -> int:
    total = 0
    for event in events:
        if isinstance(event, Text):
            total += size_of([event.text])
        elif isinstance(event, ToolCall):
            total += size_of([event.tool, event.id, result_text(event.arguments)])
        else:
            size = size_of([event.result])
            total += min(size, result_bytes + MESSAGE_BYTES) if result_bytes else size
    return total
