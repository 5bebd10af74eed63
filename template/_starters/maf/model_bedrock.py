"""Your model. One client serves every session."""

from functools import cache

from agent_framework.amazon import BedrockChatClient

from app.server import model_name, require_env


@cache
def get_model() -> BedrockChatClient:
    # Credentials are found as boto3 finds them: an API key, access keys, a profile or a role.
    # Replies stop at 1,024 tokens unless the agent's `default_options` has a `max_tokens`.
    return BedrockChatClient(model=model_name(), region=require_env("AWS_REGION"))
