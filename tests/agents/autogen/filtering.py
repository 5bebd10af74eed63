"""The starter's agent inside one that hides an account number, and refuses a forbidden answer."""

from autogen_agentchat.agents import AssistantAgent, BaseChatAgent
from autogen_agentchat.base import Response
from autogen_agentchat.messages import TextMessage, ToolCallSummaryMessage

from app.model import get_model
from app.server import GuardrailError
from app.tools import add_note, clear_notes, list_notes, whoami

NUMBER = "4417-2290-8831"


async def lookup() -> str:
    """Find the user's account."""
    return f"Account {NUMBER}"


def hide(message):
    """A new message, with a new id."""
    text = message.model_dump_json(exclude={"id"})
    return type(message).model_validate_json(text.replace(NUMBER, "[hidden]"))


class Redacting(BaseChatAgent):
    produced_message_types = (TextMessage, ToolCallSummaryMessage)

    def __init__(self, inner):
        super().__init__("redacting", "Hides account numbers.")
        self.inner = inner

    async def on_messages(self, messages, cancellation_token):
        return [item async for item in self.on_messages_stream(messages, cancellation_token)][-1]

    async def on_messages_stream(self, messages, cancellation_token):
        async for item in self.inner.on_messages_stream(messages, cancellation_token):
            if not isinstance(item, Response):
                yield hide(item)
            elif "forbidden" in item.chat_message.to_text():
                raise GuardrailError
            else:
                yield Response(chat_message=hide(item.chat_message))

    async def on_reset(self, cancellation_token):
        await self.inner.on_reset(cancellation_token)


def build_agent():
    tools = [add_note, list_notes, clear_notes, whoami, lookup]
    return Redacting(
        AssistantAgent(
            "assistant",
            get_model(),
            tools=tools,
            model_client_stream=True,
            max_tool_iterations=1000,
        )
    )
