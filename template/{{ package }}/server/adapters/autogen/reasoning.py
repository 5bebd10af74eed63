"""Tells a model's reasoning from its words. AutoGen's clients stream both as plain text."""

import re
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any

OPEN, CLOSE = "<think>", "</think>"
LEADING = re.compile(rf"\A\s*{OPEN}.*?({CLOSE}\s*|\Z)", re.S)
LISTENER: ContextVar["Listener | None"] = ContextVar("listener", default=None)


def without_reasoning(text: str) -> str:
    return LEADING.sub("", text)


class Listener:
    """Follows one model call. Claude's reasoning is marked only in its SDK's own events."""

    def __init__(self) -> None:
        self._claude_said: list[str] | None = None
        self._claude_thinks = self._in_tags = self._began = self._after_tags = False
        self._held = ""

    def words(self, chunk: str) -> str:
        """What of this chunk is for the user."""
        if self._claude_thinks:
            return ""
        text, self._held = self._held + chunk, ""
        if not self._in_tags:
            start = text if self._began else text.lstrip()
            if not self._began and OPEN.startswith(start):
                self._held = text  # a model that writes the tag itself may split it
                return ""
            self._in_tags = start.startswith(OPEN)
        if self._in_tags:
            inside, closed, text = text.partition(CLOSE)
            self._in_tags, self._after_tags = not closed, True
            self._held = "" if closed else inside[-len(CLOSE) :]
        if self._after_tags and not self._began:
            text = text.lstrip()
        self._began = self._began or bool(text)
        return text

    def beside_calls(self, thought: str) -> str:
        """AutoGen keeps the text that comes with tool calls as a thought, or the reasoning."""
        said = thought if self._claude_said is None else "".join(self._claude_said)
        return without_reasoning(said)

    def hear(self, response: Any, streamed: bool) -> Any:
        self._claude_said = said = []
        if not streamed:
            said += [block.text for block in response.content if block.type == "text"]
            return response

        async def events() -> AsyncIterator[Any]:
            async with response:
                async for event in response:
                    if event.type == "content_block_delta":
                        self._claude_thinks = event.delta.type == "thinking_delta"
                        if event.delta.type == "text_delta":
                            said.append(event.delta.text)
                    yield event

        return events()


def listen_to_claude() -> None:
    if sdk := sys.modules.get("anthropic"):
        _tap(sdk.resources.AsyncMessages)


@cache
def _tap(messages: Any) -> None:
    create: Callable[..., Awaitable[Any]] = messages.create

    @wraps(create)
    async def tapped(*arguments: Any, **options: Any) -> Any:
        response, listener = await create(*arguments, **options), LISTENER.get()
        return listener.hear(response, bool(options.get("stream"))) if listener else response

    messages.create = tapped
