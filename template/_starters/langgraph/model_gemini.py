"""Your model. One client serves every session."""

from functools import cache

from langchain_google_genai import ChatGoogleGenerativeAI

from app.server import model_name, require_env


@cache
def get_model() -> ChatGoogleGenerativeAI:
    key = require_env("GEMINI_API_KEY")
    # The server retries twice. The client's own six tries would take half a minute.
    return ChatGoogleGenerativeAI(model=model_name(), api_key=key, max_retries=1)
