"""A harness whose provider adds a filter to some runs, and a question to answer before one."""

from agent_framework import ContextProvider, FunctionTool, chat_middleware, create_harness_agent

from app.faithful.idioms import lookup, whole
from app.model import get_model
from app.server import current_turn


class Guests(ContextProvider):
    async def before_run(self, *, context, **_):
        if current_turn().context.get("guest"):
            context.extend_middleware(self.source_id, hide)


@chat_middleware
async def hide(context, call_next):
    await whole(context, call_next)


def build_agent():
    ask = FunctionTool(name="ask", description="Ask.", input_model={"type": "object"})
    return create_harness_agent(
        get_model(), tools=[lookup, ask], context_providers=[Guests("g")], disable_web_search=True
    )
