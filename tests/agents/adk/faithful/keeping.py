"""A tool that keeps a key and an artifact under the name that it is given."""

from google.adk.agents import Agent
from google.adk.tools import ToolContext
from google.genai.types import Part

from app.model import get_model


async def keep(name: str, tool_context: ToolContext) -> str:
    """Keep both, and say what they were."""
    key, file = tool_context.state.get(name), await tool_context.load_artifact(name)
    tool_context.state[name] = 1
    await tool_context.save_artifact(name, Part(text="1"))
    return f"had {key} and {file and file.text}"


def build_agent():
    return Agent(name="keeper", model=get_model(), tools=[keep])
