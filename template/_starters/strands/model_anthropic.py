"""Your model. One client serves every session."""

from functools import cache

from anthropic import AsyncAnthropic
from strands.models.anthropic import AnthropicModel

from app.server import model_name, require_env


@cache
def get_model() -> AnthropicModel:
    client = AsyncAnthropic(api_key=require_env("ANTHROPIC_API_KEY"))
    return AnthropicModel(client=client, model_id=model_name(), max_tokens=8192)
