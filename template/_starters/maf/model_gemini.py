"""Your model. One client serves every session."""

from functools import cache

from agent_framework.gemini import GeminiChatClient

from app.server import model_name, require_env


@cache
def get_model() -> GeminiChatClient:
    return GeminiChatClient(model=model_name(), api_key=require_env("GEMINI_API_KEY"))
