"""The providers' formats. A call's own address and body say which it is in."""

from ..contract import Wire
from .anthropic import Messages
from .bedrock import Converse, InvokeClaude
from .gemini import GenerateContent
from .openai_chat import ChatCompletions
from .openai_responses import Responses

WIRES: list[Wire] = [
    *(ChatCompletions(), Responses(), Messages()),
    *(Converse(), InvokeClaude(), GenerateContent()),
]
