"""AutoGen's Memory, over the memory of whoever's turn is running."""

import base64
from functools import cache
from typing import Any

from autogen_core import CancellationToken, Image
from autogen_core.memory import (
    ListMemory,
    Memory,
    MemoryContent,
    MemoryQueryResult,
    UpdateContextResult,
)
from autogen_core.model_context import ChatCompletionContext
from autogen_core.models import UserMessage

from ....adapters.tool_calls import result_text
from ....core.context import CURRENT, current_turn
from ....core.memory import Item, Namespace


class UserMemory(Memory):
    """Shows the model up to `limit` of the user's items: those that match the latest message,
    then the newest. They include what the tool `remember` has kept."""

    serves_all_sessions = True

    def __init__(self, limit: int = 10) -> None:
        self._limit = limit

    async def update_context(self, model_context: ChatCompletionContext) -> UpdateContextResult:
        asked = [m.content for m in await model_context.get_messages() if type(m) is UserMessage]
        memory, latest = current_turn().memory, asked[-1] if asked else ""
        words = [latest] if isinstance(latest, str) else [p for p in latest if isinstance(p, str)]
        items = memory.items()
        best = await memory.search(" ".join(words), limit=self._limit)
        ids = dict.fromkeys(item.id for item in (*best, *items[::-1]) if item.text)
        chosen = set(list(ids)[: self._limit])
        shown = ListMemory(memory_contents=[_content(i) for i in items if i.id in chosen])
        return await shown.update_context(model_context)

    async def query(
        self,
        query: str | MemoryContent,
        cancellation_token: CancellationToken | None = None,
        **kwargs: Any,
    ) -> MemoryQueryResult:
        words = query if isinstance(query, str) else result_text(query.content)
        found = await current_turn().memory.search(words, limit=self._limit)
        return MemoryQueryResult(results=list(map(_content, found)))

    async def add(
        self, content: MemoryContent, cancellation_token: CancellationToken | None = None
    ) -> None:
        _put(content, ("autogen", "user"))

    async def clear(self) -> None:
        """Removes what `add` kept."""
        _clear(("autogen", "user"))

    async def close(self) -> None:
        pass


def keep_for_each_user(memory: ListMemory) -> None:
    """All see what it is given outside a turn. What a turn adds is that user's.

    It changes in place, since the owner's tools hold it.
    """
    memory.__class__ = _for_each_user(type(memory))


@cache
def _for_each_user(kind: Any) -> Any:
    class ForEachUser(kind):  # type: ignore[misc]
        serves_all_sessions = True

        @property
        def _contents(self) -> list[MemoryContent]:
            given: list[MemoryContent] = vars(self)["_contents"]
            return _UserList(given, ("autogen", "list", self.name)) if CURRENT.get(None) else given

        @_contents.setter
        def _contents(self, contents: list[MemoryContent]) -> None:
            if not CURRENT.get(None):
                self.__dict__["_contents"] = contents
                return
            given, mine = vars(self)["_contents"], self._contents
            _clear(("autogen", "list", self.name))
            for content in contents:
                if content not in given:
                    mine.append(content)

    return ForEachUser


class _UserList(list[MemoryContent]):
    def __init__(self, given: list[MemoryContent], namespace: Namespace) -> None:
        super().__init__([*given, *map(_content, current_turn().memory.items(namespace))])
        self._namespace = namespace

    def append(self, content: MemoryContent) -> None:
        _put(content, self._namespace)
        super().append(content)


def _put(content: MemoryContent, namespace: Namespace) -> None:
    body, value = content.content, content.model_dump(mode="json", exclude={"content"})
    if isinstance(body, Image):
        value["image"] = body.to_base64()
    elif isinstance(body, bytes):
        value["bytes"] = base64.b64encode(body).decode()
    elif isinstance(body, dict):
        value["content"] = body
    text = result_text(body) if isinstance(body, str | dict) else ""
    current_turn().memory.put(text, value=value, namespace=namespace)


def _content(item: Item) -> MemoryContent:
    value = item.value if item.namespace[:1] == ("autogen",) else {"mime_type": "text/plain"}
    fields = {"content": item.text} | value
    if "image" in value:
        fields["content"] = Image.from_base64(value["image"])
    elif "bytes" in value:
        fields["content"] = base64.b64decode(value["bytes"])
    return MemoryContent.model_validate(fields)


def _clear(namespace: Namespace) -> None:
    memory = current_turn().memory
    for item in memory.items(namespace):
        memory.delete(item.id)
