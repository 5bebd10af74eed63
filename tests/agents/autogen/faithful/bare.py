"""A conversation on AutoGen alone: one live agent or team. It has no pause for a tool call."""

from autogen_agentchat.messages import BaseChatMessage, StructuredMessage


class Conversation:
    def __init__(self, module, user, session_id):
        self._agent = module.build_agent()

    async def ask(self, prompt, context):
        *_, result = [event async for event in self._agent.run_stream(task=prompt)]
        *_, last = (message for message in result.messages if isinstance(message, BaseChatMessage))
        return last.content if isinstance(last, StructuredMessage) else last.to_text()
