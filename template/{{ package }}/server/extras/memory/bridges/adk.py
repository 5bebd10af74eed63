"""ADK's `user:` state, `user:` artifacts and memory service, over the caller's memory.

The ids that ADK passes are not read: the user is always the turn's.
"""

import json
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any

from google.adk.events import Event
from google.adk.memory.base_memory_service import BaseMemoryService, SearchMemoryResponse
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.sessions import Session
from google.genai.types import Content, Part
from pydantic_core import to_jsonable_python

from ....core.context import current_turn
from ....core.errors import ApiError, ToolError
from ....core.memory import Item, Memory
from ....core.settings import load_settings
from ..items import Entry, Limits

STATE, ARTIFACTS, MEMORIES = (("adk", name) for name in ("state", "artifacts", "memories"))
CONVERSATIONS = (*MEMORIES, "conversations")
ADDED_UNTIL = "adk_memory_until"


def of_user() -> "UserData | None":
    """None if callers are not told apart or the memory is damaged. Then a write is refused."""
    try:
        return UserData(current_turn().memory)
    except ApiError:
        return None


class UserData:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.files = UserFiles(memory)

    def load(self) -> dict[str, Any]:
        return {item.key: item.value for item in self._memory.items(STATE)}

    def save(self, state: dict[str, Any]) -> None:
        """Only what changed, or it would undo what the user's other sessions have just written."""
        before = {key: json.dumps(value) for key, value in self.load().items()}
        for key, given in state.items():
            try:
                value = to_jsonable_python(given)
                if json.dumps(value) != before.get(key):
                    text = f"{key} = {json.dumps(value, ensure_ascii=False)}"
                    self._memory.put(text, value=value, namespace=STATE, key=key)
            except ValueError as error:
                message = f"The turn was not saved, since `user:` state must be JSON: {error}."
                raise ApiError("turn_failed", message) from None
            except ToolError as error:
                raise _full(error) from None


class UserFiles:
    """Each version is an item with a new key, so sessions that save at once lose nothing."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def names(self) -> list[str]:
        return list({item.namespace[-1] for item in self._memory.items(ARTIFACTS)})

    def versions(self, name: str) -> list[dict[str, Any]]:
        return [item.value for item in self._memory.items((*ARTIFACTS, name))]

    def add(self, name: str, version: dict[str, Any]) -> None:
        self._memory.put(f"The file {name}", value=version, namespace=(*ARTIFACTS, name))

    def delete(self, name: str) -> None:
        for item in self._memory.items((*ARTIFACTS, name)):
            self._memory.delete(item.id)


class Memories(BaseMemoryService):
    async def add_session_to_memory(self, session: Session) -> None:
        """Only what is new, so that an item which the user has deleted does not come back."""
        turn = current_turn()
        marks = turn.state if session.id == turn.session_id else {}  # an AgentTool has its own
        since = marks.get(ADDED_UNTIL, 0)
        await self.add_events_to_memory(events=[e for e in session.events if e.timestamp > since])
        marks[ADDED_UNTIL] = max((event.timestamp for event in session.events), default=since)

    async def add_events_to_memory(self, *, events: Sequence[Event], **_: Any) -> None:
        memory = current_turn().memory
        for event in events:
            if not (event.content and _text(event.content)):
                continue
            at = datetime.fromtimestamp(event.timestamp).isoformat()
            entry = MemoryEntry(content=event.content, author=event.author, timestamp=at)
            while True:
                try:
                    _put(memory, entry, CONVERSATIONS, event.id)
                    break
                except ToolError as error:
                    if not (kept := memory.items(CONVERSATIONS)):
                        raise _full(error) from None
                    memory.delete(kept[0].id)
        _forget_oldest(memory)

    async def add_memory(self, *, memories: Sequence[MemoryEntry], **_: Any) -> None:
        for entry in memories:
            _put(current_turn().memory, entry, MEMORIES, entry.id)

    async def search_memory(self, *, query: str, **_: Any) -> SearchMemoryResponse:
        found = await current_turn().memory.search(query, MEMORIES)
        return SearchMemoryResponse(memories=[_entry(item) for item in found])

    async def delete_memory(self, *, memory_id: str | None = None, **_: Any) -> None:
        memory = current_turn().memory
        for item in memory.items(MEMORIES):
            if item.key == memory_id:
                memory.delete(item.id)


def _full(error: ToolError) -> ApiError:
    return ApiError("memory_full", f"The turn was not saved. {error}", 409)


def _text(content: Content) -> str:
    return " ".join(part.text for part in content.parts or () if part.text and not part.thought)


def _put(memory: Memory, entry: MemoryEntry, namespace: tuple[str, ...], key: str | None) -> None:
    about = entry.model_dump(mode="json", exclude={"id", "content"}, exclude_defaults=True)
    value = about | {"role": entry.content.role}
    memory.put(_text(entry.content), value=value, namespace=namespace, key=key)


def _entry(item: Item) -> MemoryEntry:
    about = dict(item.value)
    content = Content(role=about.pop("role"), parts=[Part(text=item.text)])
    return MemoryEntry(id=item.key, content=content, **about)


@cache
def _limits() -> Limits:
    return load_settings(Limits)


def _forget_oldest(memory: Memory) -> None:
    """Conversations never stop growing, so they get half of the room and the rest stays usable."""
    limits, size = _limits(), 0
    for count, item in enumerate(reversed(memory.items(CONVERSATIONS)), 1):
        size += len(Entry.of(item).line)
        if count > limits.memory_max_items / 2 or size > limits.memory_max_bytes / 2:
            memory.delete(item.id)
