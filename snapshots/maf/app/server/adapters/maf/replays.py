"""A finished response in the forms that middleware may expect, and a stream as a response."""

import copy
from collections.abc import AsyncIterator, Iterable
from typing import Any

from agent_framework import (
    AgentResponse,
    AgentResponseUpdate,
    ChatResponse,
    ChatResponseUpdate,
    Content,
    ResponseStream,
)

Response = AgentResponse[Any] | ChatResponse[Any]


class Replay(ResponseStream[Any, Any]):
    """Each text comes in one piece. The result has what hooks made of the pieces, which in the
    framework's own streams it lacks."""

    def __init__(self, response: Response) -> None:
        super().__init__(_pieces(response), finalizer=lambda _: self._result())
        self._response = response
        self._given: list[Any] = []

    @property
    def is_read(self) -> bool:
        return bool(self._given)

    async def __anext__(self) -> Any:
        self._given.append(update := await super().__anext__())
        return update

    def _result(self) -> Response:
        is_changed = self._given and content_of(self._given) != content_of(self._response.messages)
        return _rebuilt(self._response, self._given) if is_changed else self._response


class _AgentBoth(AgentResponse[Any], Replay):
    pass


class _ChatBoth(ChatResponse[Any], Replay):
    pass


class Either:
    """Passes for the response and for a stream of it, and notes how it is used."""

    whole: Response
    replay: Replay
    uses: set[str]
    """Of "type" and "content"."""

    def __init__(self, response: Response) -> None:
        vars(self).update(whole=response, replay=Replay(response), uses=set())

    @property  # type: ignore[misc]
    def __class__(self) -> Any:  # for `isinstance`
        self.uses.add("type")
        return _AgentBoth if isinstance(self.whole, AgentResponse) else _ChatBoth

    def __getattr__(self, name: str) -> Any:
        self.uses.add("content")
        is_streams = hasattr(ResponseStream, name) and not hasattr(type(self.whole), name)
        return getattr(self.replay if is_streams else self.whole, name)

    def __setattr__(self, name: str, value: Any) -> None:
        self.uses.add("content")
        setattr(self.whole, name, value)


def _forward(name: str) -> None:
    setattr(Either, name, lambda self, *args: self.__getattr__(name)(*args))


for _name in ("aiter", "anext", "aenter", "aexit", "await", "str", "reduce_ex"):
    _forward(f"__{_name}__")  # Python looks for these on the class


async def finished(
    stream: ResponseStream[Any, Any], kind: type[Response], before: list[Any] | None
) -> Response:
    """`before` is the content that went into the stream. Its pieces or its result may differ."""
    async with stream:
        updates = [update async for update in stream]
        result = await stream.get_final_response()
    if not isinstance(result, AgentResponse | ChatResponse):
        return kind.from_updates(updates)
    if updates and content_of(result.messages) == before != content_of(updates):
        return _rebuilt(result, updates)
    return result


def content_of(parts: Iterable[Any]) -> list[Any]:
    """Of messages or updates, to tell whether they were changed."""
    contents = (each for part in parts for each in part.contents if each.type != "usage")
    return [(each.type, each.text, each.arguments, each.result) for each in contents]


async def _pieces(response: Response) -> AsyncIterator[Any]:
    update: Any = AgentResponseUpdate if isinstance(response, AgentResponse) else ChatResponseUpdate
    for message in response.messages:
        for content in message.contents:
            yield update(
                contents=[content],
                role=message.role,
                author_name=message.author_name,
                message_id=message.message_id,
                finish_reason=response.finish_reason,
            )
    if response.usage_details:
        yield update(contents=[Content.from_usage(response.usage_details)])


def _rebuilt(response: Response, updates: list[Any]) -> Response:
    for update in updates:
        if update.text and not update.role:  # or it would join a tool's message
            update.role = "assistant"
    rebuilt = copy.copy(response)
    rebuilt.messages = type(response).from_updates(updates).messages
    return rebuilt
