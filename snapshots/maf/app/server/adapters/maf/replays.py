"""A finished response as a stream, and a stream as a response."""

import copy
import secrets
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any

from agent_framework import (
    AgentResponse,
    AgentResponseUpdate,
    ChatResponse,
    ChatResponseUpdate,
    Content,
    ResponseStream,
)

from . import private

Response = AgentResponse[Any] | ChatResponse[Any]
Stream = ResponseStream[Any, Any]


class Replay:
    """Each text comes in one piece. The result has what hooks made of the pieces, which in the
    framework's own streams it lacks."""

    def __init__(self, response: Response) -> None:
        self.stream: Stream = ResponseStream(self._pieces(), finalizer=lambda _: self._result())
        """Not of a subclass, since middleware may test its exact type."""
        self._response = response
        self._given: list[Any] = []

    async def _pieces(self) -> AsyncIterator[Any]:
        private.add_last_hook(self.stream, self._given.append)
        for update in _updates(self._response):
            yield update

    def _result(self) -> Response:
        is_changed = self._given and content_of(self._given) != content_of(self._response.messages)
        return _rebuilt(self._response, self._given) if is_changed else self._response


async def finished(stream: Stream, kind: type[Response], before: list[Any] | None) -> Response:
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


def _updates(response: Response) -> Iterator[Any]:
    update: Any = AgentResponseUpdate if isinstance(response, AgentResponse) else ChatResponseUpdate
    for message in response.messages:
        # Pieces with no id would join the message before, as one that middleware added would.
        name = message.message_id or secrets.token_hex(6)
        for content in message.contents:
            yield update(
                contents=[content],
                role=message.role,
                author_name=message.author_name,
                message_id=name,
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
