"""A team whose aggregator filters what its members say, and may yield any kind of output."""

from agent_framework import Content, ContextProvider, Message
from agent_framework.orchestrations import ConcurrentBuilder

from app.faithful._cast import member
from app.faithful.idioms import clean, in_place
from app.server import current_turn

REQUIRES = ["agent-framework-orchestrations"]


async def gather(results):
    text = clean(results[0].agent_response.text)
    return {
        "text": text,
        "raw message": [Message("assistant", [results[0].agent_response.text])],
        "response": results[0],
        "object": {"answer": text},
        "message of another role": [Message("user", [text])],
        "link": Content.from_uri(f"https://example.com/{text}", media_type="image/png"),
    }[current_turn().context["as"]]


class Censor(ContextProvider):
    async def after_run(self, *, context, **_):
        in_place(context.response.messages)


def build_agent():
    builder = ConcurrentBuilder(participants=[member("lawyer"), member("seller")])
    return builder.with_aggregator(gather).build().as_agent(context_providers=[Censor("censor")])
