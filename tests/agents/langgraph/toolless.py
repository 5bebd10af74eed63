from langchain.agents import create_agent

from app.model import get_model


def build_agent():
    return create_agent(get_model(), system_prompt="You have no tools.")
