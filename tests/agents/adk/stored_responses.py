from google.adk.agents import Agent
from google.adk.integrations.openai import OpenAIResponsesLlm

from app.server import model_name
from app.tools import add_note, list_notes, whoami


def build_agent():
    model = OpenAIResponsesLlm(model=model_name(), store=True)
    return Agent(name="assistant", model=model, tools=[add_note, list_notes, whoami])
