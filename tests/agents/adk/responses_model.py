from functools import cache

from google.adk.integrations.openai import OpenAIResponsesLlm

from app.server import model_name


@cache
def get_model():
    return OpenAIResponsesLlm(model=model_name())
