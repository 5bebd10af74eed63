from strands import Agent
from strands.models.openai_responses import OpenAIResponsesModel

from app.tools import add_note, list_notes

MODEL = OpenAIResponsesModel(model_id="any", stateful=True)


def build_agent():
    return Agent(model=MODEL, tools=[add_note, list_notes])
