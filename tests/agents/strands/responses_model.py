from functools import cache

from strands.models.openai_responses import OpenAIResponsesModel

from app.server import model_name


@cache
def get_model():
    return OpenAIResponsesModel(model_id=model_name())
