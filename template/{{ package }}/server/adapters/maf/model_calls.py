"""Gives each model call of a turn its ticket.

The framework has no middleware for all clients, and a helper's client may be known only to a
tool's body or be made there. So the class that every client inherits is wrapped, once.
"""

from collections.abc import AsyncIterator, Mapping, Sequence
from functools import cache, wraps
from typing import Any
from weakref import WeakKeyDictionary

from agent_framework import (
    BaseChatClient,
    ChatResponse,
    ChatResponseUpdate,
    Message,
    ResponseStream,
)

from ...providers.calls import ticket
from . import hosted
from .events import texts
from .reasoning import replayable
from .scope import AGENT, SCOPE, Scope
from .tools import StandIn

OUTPUT_LIMIT = 8192
SHORT_BY_DEFAULT = ("agent_framework_anthropic", "agent_framework_bedrock")
"""The packages whose clients stop a reply at 1,024 tokens unless they are given a limit."""
_asked: WeakKeyDictionary[Any, set[int]] = WeakKeyDictionary()
"""The identities of each call's messages."""


@cache
def watch_model_calls() -> None:
    patched: Any = BaseChatClient
    get_response = patched.get_response

    @wraps(get_response)
    def ticketed(client: Any, *args: Any, **kwargs: Any) -> Any:
        scope = SCOPE.get()
        return get_response(_Ticketed(client, scope) if scope else client, *args, **kwargs)

    patched.get_response = ticketed


class _Ticketed:
    """Stands in for a client at its last step, so the ticket covers no middleware or compaction."""

    def __init__(self, client: Any, scope: Scope) -> None:
        self._client, self._scope = client, scope

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    def _inner_get_response(
        self, *, messages: Sequence[Message], stream: bool, options: Mapping[str, Any], **more: Any
    ) -> Any:
        agent, scope = more.pop(AGENT, None), self._scope
        # A client of the owner's, such as a router, may hand its call on to another.
        is_handed_on = (outer := ticket()) in _asked and _asked[outer] <= set(map(id, messages))
        messages, options = _fitted(type(self._client), messages, options)

        def ask() -> Any:
            return self._client._inner_get_response(
                messages=messages, stream=stream, options=options, **more
            )

        if is_handed_on:
            return ask()
        call = scope.run.model_call(agent or "helper", helper=not agent)
        if agent:
            messages = hosted.send_once(scope, messages)
        _asked[call] = set(map(id, messages))
        ended: list[ChatResponse[Any]] = []

        def note(response: ChatResponse[Any]) -> ChatResponse[Any]:
            usage = response.usage_details or {}
            call.count(usage.get("input_token_count") or 0, usage.get("output_token_count") or 0)
            if agent:
                hosted.show_results(scope, [c for m in response.messages for c in m.contents])
            if options.get("response_format"):
                scope.written.update(texts(response.messages))
            return response

        async def whole() -> ChatResponse[Any]:
            with call:
                return note(await ask())

        async def pieces() -> AsyncIterator[ChatResponseUpdate]:
            async with await ask() as updates:
                async for update in updates:
                    yield update
                ended.append(note(await updates.get_final_response()))

        def finish(updates: Sequence[ChatResponseUpdate]) -> ChatResponse[Any]:
            return ended[0] if ended else ChatResponse.from_updates(updates)

        return ResponseStream(call.stream(pieces()), finalizer=finish) if stream else whole()


def _fitted(
    client: type, messages: Sequence[Message], given: Mapping[str, Any]
) -> tuple[Sequence[Message], dict[str, Any]]:
    options = dict(given)
    if isinstance(tools := options.get("tools"), list):
        options["tools"] = [tool for tool in tools if not isinstance(tool, StandIn)]
    is_short = any(base.__module__.startswith(SHORT_BY_DEFAULT) for base in client.__mro__)
    if is_short and not options.get("max_tokens"):
        options["max_tokens"] = OUTPUT_LIMIT
    return replayable(messages, {base.__name__ for base in client.__mro__}), options
