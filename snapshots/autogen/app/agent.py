"""Your agent or team. The server calls `build_agent` for each turn, and loads the session in."""

from autogen_agentchat.agents import AssistantAgent
from autogen_core.tools import FunctionTool

from app.model import get_model
from app.tools import add_note, clear_notes, list_notes, whoami

# Plain functions work too, but AutoGen would inspect them again on every turn.
TOOLS = [FunctionTool(f, f.__doc__ or "") for f in (add_note, list_notes, clear_notes, whoami)]


def build_agent() -> AssistantAgent:
    return AssistantAgent(
        name="assistant",
        model_client=get_model(),
        system_message="You are a helpful assistant. You can keep notes for the user.",
        tools=[*TOOLS],
        model_client_stream=True,
        max_tool_iterations=1000,  # AGENT_MAX_MODEL_CALLS is the real limit
    )
