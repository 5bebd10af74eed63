"""Your model. One client serves every session."""

from functools import cache

from agent_framework.amazon import BedrockChatClient

from app.server import model_name, require_env


@cache
def get_model() -> BedrockChatClient:
    # Credentials are found as boto3 finds them: an API key, access keys, a profile or a role.
    return BedrockChatClient(model=model_name(), region=require_env("AWS_REGION"))
