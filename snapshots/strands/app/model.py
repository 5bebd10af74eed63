"""Your model. One client serves every session."""

from functools import cache

from strands.models import BedrockModel

from app.server import model_name, require_env


@cache
def get_model() -> BedrockModel:
    # Credentials are found as boto3 finds them: an API key, access keys, a profile or a role.
    return BedrockModel(model_id=model_name(), region_name=require_env("AWS_REGION"))
