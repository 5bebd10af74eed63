from functools import cache

from agents import OpenAIResponsesModel
from openai import AsyncOpenAI

from app.server import model_name


@cache
def get_model():
    return OpenAIResponsesModel(model_name(), AsyncOpenAI())
