"""Your model. One client serves every session."""

from functools import cache

from anthropic import AsyncAnthropic
from google.adk.models.anthropic_llm import AnthropicLlm

from app.server import model_name, require_env


@cache
def get_model() -> AnthropicLlm:
    client = AsyncAnthropic(api_key=require_env("ANTHROPIC_API_KEY"))
    return AnthropicLlm(model=model_name(), client=client)
