"""A conversation kept as the framework documents it: live, in memory."""

from collections.abc import AsyncIterator

from langgraph.checkpoint.memory import InMemorySaver

from app.agent import build_agent

GRAPH = build_agent()


class Conversation:
    def __init__(self, session_id: str) -> None:
        self._graph = GRAPH.copy({"checkpointer": InMemorySaver()})

    async def stream(self, prompt: str) -> AsyncIterator[str]:
        async for part in self._graph.astream(
            {"messages": [{"role": "user", "content": prompt}]},
            {"configurable": {"thread_id": "thread"}},
            stream_mode="messages",
            version="v2",
        ):
            if part["type"] == "messages" and (text := part["data"][0].text):
                yield text
