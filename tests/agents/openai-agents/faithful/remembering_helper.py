"""A helper with a session of its own, as a tool and run by hand."""

from agents import Agent, Runner, SQLiteSession, function_tool

from app.model import get_model
from app.oracle import Approve, Ask, Call, ran


@function_tool(needs_approval=True)
def file_away() -> str:
    """File the notes."""
    ran("file_away")
    return "Filed."


def build_agent():
    scribe = Agent("Scribe", instructions="Keep notes.", model=get_model(), tools=[file_away])
    diary = SQLiteSession("notes")

    @function_tool
    async def confide(text: str) -> str:
        """Tell the diary."""
        return (await Runner.run(scribe, text, session=diary)).final_output

    tools = [scribe.as_tool("note", "Take a note.", session=SQLiteSession("notes")), confide]
    return Agent("Desk", model=get_model(), tools=tools)


CONVERSATION = [
    Ask("Note milk", Call("note", {"input": "milk"}), "Milk.", "Noted."),
    Ask("A secret", Call("confide", {"text": "Heron"}), "Kept.", "Told."),
    Ask("Note eggs", Call("note", {"input": "eggs"}), "Eggs.", "Noted.", user="ben"),
    Ask("Secrets?", Call("confide", {"text": "Any?"}), "None.", "None.", user="ben"),
    Ask("File them", Call("note", {"input": "file"}), Call("file_away")),
    Approve("Filed the milk.", "Filed."),
    Ask("Note tea", Call("note", {"input": "tea"}), "Milk and tea.", "Noted."),
    Ask("Secrets?", Call("confide", {"text": "Any?"}), "Heron.", "One."),
]
