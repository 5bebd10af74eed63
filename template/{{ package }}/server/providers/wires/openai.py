"""OpenAI, and the endpoints that are compatible with it."""

from .. import transport
from .openai_chat import ChatCompletions
from .openai_responses import Responses
from .openai_sdk import skip_plain_fields


def install() -> None:
    transport.WIRES += [ChatCompletions(), Responses()]
    skip_plain_fields()
