"""Your model. One client serves every session."""

from functools import cache

from agent_framework.anthropic import AnthropicClient

from app.server import model_name, require_env


@cache
def get_model() -> AnthropicClient:
    return AnthropicClient(model=model_name(), api_key=require_env("ANTHROPIC_API_KEY"))
