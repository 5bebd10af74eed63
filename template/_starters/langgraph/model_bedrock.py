"""Your model. One client serves every session."""

from functools import cache

from langchain_aws import ChatBedrockConverse

from app.server import model_name, require_env


@cache
def get_model() -> ChatBedrockConverse:
    # Credentials are found as boto3 finds them: an API key, access keys, a profile or a role.
    return ChatBedrockConverse(model=model_name(), region_name=require_env("AWS_REGION"))
