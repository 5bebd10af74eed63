"""Your model. One client serves every session."""

from functools import cache

from autogen_ext.models.anthropic import AnthropicChatCompletionClient

from app.server import model_name, require_env


@cache
def get_model() -> AnthropicChatCompletionClient:
    return AnthropicChatCompletionClient(
        model=model_name(),
        api_key=require_env("ANTHROPIC_API_KEY"),
        max_tokens=8192,
        thinking={"type": "disabled"},  # AutoGen drops the signatures that Claude needs back
        # Without this, AutoGen refuses any model that is not in its own table.
        model_info={
            "family": "unknown",
            "function_calling": True,
            "json_output": False,
            "structured_output": False,
            "vision": True,
            "multiple_system_messages": False,
        },
    )
