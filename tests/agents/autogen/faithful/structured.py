"""An agent whose answer is an object, with a tool and a context of limited size."""

from typing import Literal

from autogen_core.model_context import BufferedChatCompletionContext
from autogen_core.tools import FunctionTool
from pydantic import BaseModel

from app.faithful._parts import agent, refund
from app.oracle import Approve, Ask, Call


class Ticket(BaseModel):
    topic: str
    mood: Literal["happy", "sad"]


def build_agent():
    return agent(
        "clerk",
        FunctionTool(refund, "Pay an amount back.", strict=True),
        output_content_type=Ticket,
        model_context=BufferedChatCompletionContext(5),
        max_tool_iterations=1,
    )


CONVERSATION = [
    Ask("My bill is wrong", {"topic": "billing", "mood": "sad"}),
    Ask("Refund me", Call("refund", {"amount": 5})),
    Approve({"topic": "refund", "mood": "happy"}),
    Ask("Thanks", {"topic": "thanks", "mood": "happy"}),
]
