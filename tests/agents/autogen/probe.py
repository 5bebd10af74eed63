from autogen_agentchat.agents import AssistantAgent
from autogen_core.tools import FunctionTool

from app import probes
from app.model import get_model
from app.server.adapters.autogen import needs_approval
from app.tools import add_note, clear_notes, list_notes, whoami

FUNCTIONS = [add_note, list_notes, clear_notes, whoami, *probes.PLAIN, needs_approval(probes.spend)]
TOOLS = [FunctionTool(function, function.__doc__) for function in FUNCTIONS]


def build_agent():
    return AssistantAgent(
        name="assistant",
        model_client=get_model(),
        system_message="You are under test.",
        tools=TOOLS,
        model_client_stream=True,
        max_tool_iterations=1000,
    )
