"""A Memory that looks up each prompt. A later question may be about what an earlier one found."""

from autogen_core.memory import Memory
from autogen_core.models import SystemMessage

from app.faithful._parts import agent, refund
from app.oracle import Approve, Ask, Call
from app.server.adapters.autogen import shared_memory

PAGES = {"hours": "We open at nine.", "refund": "Refunds take a week."}


class Handbook(Memory):
    query = add = clear = close = None

    async def update_context(self, model_context):
        prompt = (await model_context.get_messages())[-1].content
        for page in (page for word, page in PAGES.items() if word in prompt):
            await model_context.add_message(SystemMessage(content=page))


def build_agent():
    return agent("clerk", refund, memory=[shared_memory(Handbook())])


CONVERSATION = [
    Ask("What are your hours?", "From nine."),
    Ask("I want a refund", Call("refund", {"amount": 5})),
    Approve("Paid."),
    Ask("How long does that take?", "A week."),
]
