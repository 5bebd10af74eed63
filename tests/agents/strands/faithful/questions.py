"""Interrupts that want words: in a hook, in a tool, and in Strands' own `handoff_to_user`."""

from strands import Agent, ToolContext, tool
from strands.hooks import BeforeToolCallEvent, HookProvider
from strands.vended_tools.handoff_to_user import handoff_to_user

from app.model import get_model
from app.oracle import Ask, Call, Respond, ran


@tool
def delete_files(paths: list[str]) -> str:
    """Delete files."""
    ran("delete_files", paths=paths)
    return "Deleted."


@tool(context=True)
def book(tool_context: ToolContext) -> str:
    """Book a trip."""
    city = tool_context.interrupt("city", reason="Which city?")
    stay = tool_context.interrupt("stay", reason={"ask": "How long?"})
    ran("book", city=city, stay=stay)
    return f"Booked {stay['nights']} nights in {city}."


class Approval(HookProvider):
    def register_hooks(self, registry, **options):
        registry.add_callback(BeforeToolCallEvent, self.approve)

    def approve(self, event):
        if event.tool_use["name"] == "delete_files":
            answer = event.interrupt("approval", reason=event.tool_use["input"])
            if answer.lower() != "y":
                event.cancel_tool = "The user would rather keep them."


def build_agent():
    return Agent(get_model(), tools=[delete_files, book, handoff_to_user], hooks=[Approval()])


CONVERSATION = [
    Ask("Book a trip", Call("book")),
    Respond("Porto"),
    Respond({"nights": 3}, "Booked."),
    Ask("Tidy up", Call("delete_files", {"paths": ["a"]})),
    Respond("N", "Kept."),
    Ask("Do tidy up", Call("delete_files", {"paths": ["a"]})),
    Respond("Y", Call("handoff_to_user", {"message": "Anything else?"})),
    Respond("That is all", "Goodbye."),
]
