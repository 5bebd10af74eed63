from autogen_agentchat.agents import AssistantAgent

from app.model import get_model


def build_agent():
    return AssistantAgent(
        "assistant", get_model(), system_message="You have no tools.", model_client_stream=True
    )
