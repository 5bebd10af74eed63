"""A context provider that keeps state, tools that read the run's kwargs, and one with no body."""

from agent_framework import ContextProvider, FunctionInvocationContext, FunctionTool

from app.faithful._cast import member
from app.oracle import Ask, Call, Respond, ran

CREATE_APP = {"context": lambda turn: {"currency": turn.context.get("currency", "USD")}}


class Names(ContextProvider):
    async def before_run(self, *, agent, session, context, state):
        context.extend_instructions(self.source_id, f"The user is {state.get('name', 'unknown')}.")

    async def after_run(self, *, agent, session, context, state):
        for message in context.input_messages:
            if message.text.startswith("I am "):
                state["name"] = message.text.removeprefix("I am ")


def price(item: str, ctx: FunctionInvocationContext) -> str:
    """Tell a price."""
    ran("price", item=item, currency=ctx.kwargs["currency"])
    return f"5 {ctx.kwargs['currency']}"


def build_agent():
    schema = {"type": "object", "properties": {"question": {"type": "string"}}}
    ask = FunctionTool(name="ask_user", description="Ask the user.", input_model=schema)
    return member("seller", tools=[price, ask], context_providers=[Names("names")])


CONVERSATION = [
    Ask("I am Ana", "Hello."),
    Ask("A lamp?", Call("price", {"item": "lamp"}), "Five.", context={"currency": "EUR"}),
    Ask("A rug?", Call("price", {"item": "rug"}), "Five.", user="ben"),
    Ask("Bad call", Call("price", {"thing": 1}), "Sorry."),
    Ask("Buy it", Call("ask_user", {"question": "Which colour?"})),
    Respond("Red", "A red one."),
]
