"""A workflow that is a plain function: one agent drafts, and one with a session edits."""

from agents import Agent, GuardrailFunctionOutput, Runner, SQLiteSession, input_guardrail

from app.model import get_model
from app.oracle import Ask, To


@input_guardrail(run_in_parallel=False)
def no_rivals(context, agent, prompt):
    return GuardrailFunctionOutput(None, tripwire_triggered="rival" in prompt)


WRITER = Agent("writer", instructions="WRITER", model=get_model(), input_guardrails=[no_rivals])
EDITOR = Agent("editor", instructions="EDITOR", model=get_model())
EDITS = SQLiteSession("edits-in-code")


async def write(prompt):
    if prompt == "Build":  # as a builder would, whose parameter has this name
        return EDITOR
    draft = await Runner.run(WRITER, prompt)
    final = await Runner.run(EDITOR, f"Edit: {draft.final_output}", session=EDITS)
    return {"slogan": final.final_output} if "JSON" in prompt else final


build_agent = write
CONVERSATION = [
    Ask("A slogan", To("WRITER", "Draft"), To("EDITOR", "Final")),
    Ask("Mock a rival", fails="guardrail_tripped"),
    Ask("One in JSON", To("WRITER", "Second draft"), To("EDITOR", "Better")),
]
