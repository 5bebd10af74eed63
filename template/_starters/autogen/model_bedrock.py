"""Your model. One client serves every session."""

from functools import cache

from autogen_ext.models.anthropic import AnthropicBedrockChatCompletionClient

from app.server import model_name, require_env


@cache
def get_model() -> AnthropicBedrockChatCompletionClient:
    # AutoGen reaches only Claude on Bedrock.
    # Credentials are found as boto3 finds them: an API key, access keys, a profile or a role.
    return AnthropicBedrockChatCompletionClient(
        model=model_name(),
        bedrock_info={"aws_region": require_env("AWS_REGION")},  # type: ignore[typeddict-item]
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
