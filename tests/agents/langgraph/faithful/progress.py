"""A tool that reports in both of LangGraph's ways."""

from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool

from app.model import get_model


@tool
def scan(name: str, runtime: ToolRuntime) -> str:
    """Scan a book."""
    runtime.stream_writer(f"{name} 1")
    runtime.emit_output_delta(f"{name} 2")
    return "Scanned."


def build_agent():
    return create_agent(get_model(), [scan])
