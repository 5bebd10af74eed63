from functools import cache

from langchain_openai import ChatOpenAI

from app.server import model_name


@cache
def get_model():
    return ChatOpenAI(model=model_name(), use_responses_api=True)
