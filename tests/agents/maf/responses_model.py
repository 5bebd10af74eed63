from functools import cache

from agent_framework.openai import OpenAIChatClient

from app.server import model_name


@cache
def get_model():
    return OpenAIChatClient(model=model_name())
