"""Filters at each of the points where Strands lets one change or discard what the model said."""

import re

from strands import Agent, tool
from strands.hooks import (
    AfterInvocationEvent,
    AfterModelCallEvent,
    AfterToolCallEvent,
    BeforeInvocationEvent,
    MessageAddedEvent,
)
from strands.middleware import InvokeModelStage
from strands.models.openai import OpenAIModel

from app.model import get_model
from app.oracle import Ask, Call
from app.server import ApiError


def hide(blocks, kind):
    for block in blocks:
        if "text" in block:
            block["text"] = re.sub(rf"{kind}-\d+", "[hidden]", block["text"])


def before_all(event: BeforeInvocationEvent):
    if "homework" in str(event.messages):
        event.cancel = "I do no homework."


def after_model(event: AfterModelCallEvent):
    if event.stop_response:
        hide(blocks := event.stop_response.message["content"], "MODEL")
        event.retry = "RETRY-" in str(blocks)
        if "TRIP-" in str(blocks):
            raise ApiError("guardrail_tripped", "The answer was withheld.")


def on_message(event: MessageAddedEvent):
    hide(event.message["content"], "ADDED")


def after_tool(event: AfterToolCallEvent):
    hide(event.result["content"], "TOOL")


def after_all(event: AfterInvocationEvent):
    for message in event.agent.messages:
        hide(message["content"], "LATE")
    if "SWAP-" in str(event.agent.messages[-1]):
        event.agent.messages[-1] = {"role": "assistant", "content": [{"text": "It is [hidden]."}]}


def output(ended):
    hide(ended.result.message["content"], "OUTPUT")
    return ended


class Guarded(OpenAIModel):
    """Sends the event with which BedrockModel passes on a guardrail's redaction."""

    async def stream(self, *arguments, **options):
        said = ""
        async for event in super().stream(*arguments, **options):
            said += event.get("contentBlockDelta", {}).get("delta", {}).get("text", "")
            yield event
        if "GUARD-" in said:
            yield {"redactContent": {"redactAssistantContentMessage": "It is [hidden]."}}


@tool
def account() -> str:
    """Look up the account."""
    return "TOOL-4417"


def build_agent():
    agent = Agent(
        Guarded(client=get_model()._custom_client, **get_model().config),
        tools=[account, Agent(get_model()).as_tool(name="expert", delegate=True)],
        hooks=[before_all, after_model, on_message, after_tool, after_all],
    )
    agent.add_middleware(InvokeModelStage.Output, output)
    return agent


CONVERSATION = [
    Ask("One", Call("account"), "It is MODEL-4417."),
    Ask("Two", "It is ADDED-4417."),
    Ask("Three", "It is LATE-4417."),
    Ask("Four", "It is OUTPUT-4417."),
    Ask("Five", "It is GUARD-4417."),
    Ask("Six", "It is RETRY-4417.", "I cannot say."),
    Ask("Do my homework"),
    Ask("Thanks", "You are welcome."),
]
