"""Your model. One client serves every session."""

from functools import cache

from langchain_anthropic import ChatAnthropic
from pydantic import SecretStr

from app.server import model_name, require_env


@cache
def get_model() -> ChatAnthropic:
    key = SecretStr(require_env("ANTHROPIC_API_KEY"))
    return ChatAnthropic(
        model_name=model_name(), api_key=key, max_tokens_to_sample=8192, timeout=600, stop=None
    )
