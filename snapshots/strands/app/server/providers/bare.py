"""Turns a model call of the agent's into one question, with nothing of the agent in it."""

from ..window.messages import Json, Message
from .contract import Wire

# What would make the model use a tool, play the agent's part or answer in its schema.
THE_AGENTS = {
    *("tools", "tool_choice", "parallel_tool_calls", "toolConfig", "tool_config", "mcp_servers"),
    *("system", "instructions", "systemInstruction", "system_instruction", "cachedContent"),
    *("response_format", "text", "output_config", "output_format", "outputConfig"),
    *("generationConfig", "stop", "stop_sequences", "prompt"),
}


def bare_request(wire: Wire, body: Json, question: str) -> Json:
    plain = {name: value for name, value in body.items() if name not in THE_AGENTS}
    return wire.write(plain, [Message("user", [wire.part(question)])])
