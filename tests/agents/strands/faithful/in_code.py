"""A workflow that is a plain function: a new agent drafts, and a global one remembers and edits."""

from strands import Agent
from strands.models.openai import OpenAIModel

from app.oracle import Ask, To

MODEL = OpenAIModel(model_id="gpt-5")  # it makes a client for each call, on any event loop
EDITOR = Agent(MODEL, system_prompt="You are the EDITOR.")


def write(prompt):
    if prompt == "Build":  # as a builder would, whose parameter has this name
        return EDITOR
    draft = Agent(MODEL, system_prompt="You are the WRITER.")(prompt)
    final = EDITOR(f"Edit: {draft}")
    return {"slogan": str(final).strip()} if "JSON" in prompt else final


build_agent = write
CONVERSATION = [
    Ask("A slogan", To("WRITER", "Draft"), To("EDITOR", "Final")),
    Ask("One in JSON", To("WRITER", "Second draft"), To("EDITOR", "Better")),
]
