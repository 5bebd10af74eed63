"""Azure OpenAI has OpenAI's formats."""

from .openai import install

__all__ = ["install"]
