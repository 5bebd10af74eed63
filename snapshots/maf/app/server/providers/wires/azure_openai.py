"""Azure OpenAI has OpenAI's formats."""

from app.server.providers.wires.openai import install

__all__ = ["install"]
