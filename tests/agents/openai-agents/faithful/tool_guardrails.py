"""Guardrails before and after a tool, which replace its result or end the run."""

import json

from agents import (
    Agent,
    ToolGuardrailFunctionOutput,
    function_tool,
    tool_input_guardrail,
    tool_output_guardrail,
)

from app.model import get_model
from app.oracle import Approve, Ask, Call, ran


@tool_input_guardrail
def no_keys(data):
    text = json.loads(data.context.tool_arguments)["text"]
    ran("no_keys", text=text)
    if "attack" in text:
        return ToolGuardrailFunctionOutput.raise_exception()
    if "sk-" in text:
        return ToolGuardrailFunctionOutput.reject_content("Remove the key first.")
    return ToolGuardrailFunctionOutput.allow()


@tool_output_guardrail
def no_numbers(data):
    if "ssn" in data.output:
        return ToolGuardrailFunctionOutput.raise_exception()
    if "phone" in data.output:
        return ToolGuardrailFunctionOutput.reject_content("That is private.")
    return ToolGuardrailFunctionOutput.allow()


def look_up(text: str) -> str:
    """Look something up."""
    ran("look_up", text=text)
    return f"The {text} is 5550100."


def build_agent():
    guards = {"tool_input_guardrails": [no_keys], "tool_output_guardrails": [no_numbers]}
    gated = function_tool(look_up, name_override="dig", needs_approval=True, **guards)
    helper = Agent("Archivist", model=get_model(), tools=[gated])
    tools = [function_tool(look_up, **guards), gated, helper.as_tool("archive", "Old records.")]
    return Agent("Records", model=get_model(), tools=tools)


CONVERSATION = [
    Ask("The order?", Call("look_up", {"text": "order"}), "Found."),
    Ask("Use my key", Call("look_up", {"text": "sk-1"}), "I may not."),
    Ask("The phone?", Call("dig", {"text": "phone"})),
    Approve("It is private."),
    Ask("The ssn?", Call("look_up", {"text": "ssn"}), fails="guardrail_tripped"),
    Ask("Go", Call("look_up", {"text": "attack"}), fails="guardrail_tripped", user="ben"),
]
