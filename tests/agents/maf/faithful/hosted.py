"""A stand-in for a provider that runs `pay` whenever a request carries its approval."""

from agent_framework import Agent, ChatResponse, ChatResponseUpdate, Content, ResponseStream
from agent_framework.openai import OpenAIChatClient

from app.faithful._cast import today
from app.oracle import ran
from app.server import current_turn


class Provider(OpenAIChatClient):
    def _inner_get_response(self, *, messages, **_):
        return ResponseStream(self._updates(messages), finalizer=ChatResponse.from_updates)

    async def _updates(self, messages):
        contents = [content for message in messages for content in message.contents]
        if any(content.approved for content in contents):
            ran("pay")
            if current_turn().context.get("breaks"):
                raise ConnectionError
            said = [
                Content.from_mcp_server_tool_call("mcp_1", "pay"),
                Content.from_mcp_server_tool_result("mcp_1", output="Paid."),
                Content.from_function_call("call_1", "today", arguments="{}"),
            ]
        elif messages[-1].text == "Pay":
            call = Content.from_function_call("ask_1", "pay", arguments="{}", hosted=True)
            said = [Content.from_function_approval_request("ask_1", call)]
        else:
            said = [Content.from_text(" ".join(message.text for message in messages))]
        yield ChatResponseUpdate(role="assistant", contents=said)


def build_agent():
    return Agent(Provider(model="large"), tools=[today])
