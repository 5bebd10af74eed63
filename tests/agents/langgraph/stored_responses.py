from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from app.tools import State, add_note, list_notes


def build_agent():
    model = ChatOpenAI(model="any", store=True, use_previous_response_id=True)
    return create_agent(model, tools=[add_note, list_notes], state_schema=State)
