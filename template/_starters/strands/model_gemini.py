"""Your model. One client serves every session."""

from functools import cache

from google import genai
from strands.models.gemini import GeminiModel

from app.server import model_name, require_env


@cache
def get_model() -> GeminiModel:
    client = genai.Client(api_key=require_env("GEMINI_API_KEY"))
    return GeminiModel(client=client, model_id=model_name())
