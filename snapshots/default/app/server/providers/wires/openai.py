"""OpenAI, and the endpoints that are compatible with it."""

from app.server.providers import transport
from app.server.providers.wires.openai_chat import ChatCompletions
from app.server.providers.wires.openai_responses import Responses


def install() -> None:
    transport.WIRES += [ChatCompletions(), Responses()]
