"""The starter's tools and gate, behind filters that hide an account number."""

from agents import (
    Agent,
    AgentHooks,
    GuardrailFunctionOutput,
    ToolGuardrailFunctionOutput,
    function_tool,
    output_guardrail,
    tool_output_guardrail,
)

from app.model import get_model
from app.tools import add_note, clear_notes, list_notes, whoami

NUMBER = "4417-2290-8831"


class Hide(AgentHooks):
    async def on_llm_end(self, context, agent, response):
        for part in (p for item in response.output if item.type == "message" for p in item.content):
            part.text = part.text.replace(NUMBER, "[hidden]")


@tool_output_guardrail
def hide_in_result(data):
    return ToolGuardrailFunctionOutput.reject_content(data.output.replace(NUMBER, "[hidden]"))


@output_guardrail
def nothing_forbidden(context, agent, answer):
    return GuardrailFunctionOutput(None, tripwire_triggered="forbidden" in answer)


@function_tool(tool_output_guardrails=[hide_in_result])
def lookup() -> str:
    """Look up the account."""
    return f"Account {NUMBER}"


def build_agent():
    return Agent(
        name="Assistant",
        model=get_model(),
        tools=[add_note, list_notes, clear_notes, whoami, lookup],
        hooks=Hide(),
        output_guardrails=[nothing_forbidden],
    )
