"""A user's memory through a provider of the owner's, and through the framework's file memory."""

from agent_framework import ContextProvider, FileMemoryProvider, InMemoryAgentFileStore

from app.faithful._cast import member
from app.server import current_turn


class Facts(ContextProvider):
    async def before_run(self, *, agent, session, context, state):
        prompt = " ".join(message.text for message in context.input_messages)
        for item in await current_turn().memory.search(prompt, limit=3):
            context.extend_instructions(self.source_id, f"Known of the user: {item.text}")


def build_agent():
    files = FileMemoryProvider(InMemoryAgentFileStore(), scope="notes")
    return member("skipper", context_providers=[Facts("facts"), files])
