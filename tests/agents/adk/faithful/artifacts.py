"""Tools that keep versions of a file in the session, which the model can load."""

from google.adk.agents import Agent
from google.adk.tools import ToolContext, load_artifacts
from google.genai.types import Part

from app.model import get_model
from app.oracle import Ask, Call


async def save(name: str, text: str, tool_context: ToolContext) -> dict:
    """Save a file."""
    part = Part.from_bytes(data=text.encode("utf-16"), mime_type="application/octet-stream")
    return {"version": await tool_context.save_artifact(name, part)}


async def note(text: str, tool_context: ToolContext) -> dict:
    """Save a note."""
    return {"version": await tool_context.save_artifact("note.txt", Part(text=text))}


async def read(name: str, version: int, tool_context: ToolContext) -> dict:
    """Read a version of a file."""
    part = await tool_context.load_artifact(name, version)
    text = part and part.inline_data.data.decode("utf-16")
    return {"text": text, "files": await tool_context.list_artifacts()}


def build_agent():
    return Agent(name="filer", model=get_model(), tools=[save, note, read, load_artifacts])


CONVERSATION = [
    Ask("Save", Call("save", {"name": "plan", "text": "Første"}), "Saved."),
    Ask("Again", Call("save", {"name": "plan", "text": "Second"}), "Saved."),
    Ask("The old one", Call("read", {"name": "plan", "version": 0}), "Here."),
    Ask("Note", Call("note", {"text": "Paint the fence"}), "Noted."),
    Ask("Look", Call("load_artifacts", {"artifact_names": ["note.txt"]}), "A fence."),
    Ask("Here too?", Call("read", {"name": "plan", "version": 0}), "No.", session="second"),
]
