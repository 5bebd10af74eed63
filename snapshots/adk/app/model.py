"""Your model. One client serves every session."""

from functools import cache

from google import genai
from google.adk.models import Gemini

from app.server import model_name, require_env


@cache
def get_model() -> Gemini:
    client = genai.Client(api_key=require_env("GEMINI_API_KEY"))
    return Gemini(model=model_name(), client=client)
