"""A conversation kept as the framework documents it: live, in memory."""

from collections.abc import AsyncIterator

from app.agent import build_agent


class Conversation:
    def __init__(self, session_id: str) -> None:
        self._agent = build_agent()
        self._agent.callback_handler = lambda **_: None

    async def stream(self, prompt: str) -> AsyncIterator[str]:
        async for event in self._agent.stream_async(prompt):
            if "data" in event:
                yield event["data"]
