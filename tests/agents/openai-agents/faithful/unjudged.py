"""Guardrails that judge only the prompt or only the final output, in a team."""

import asyncio

from agents import Agent, GuardrailFunctionOutput, function_tool, input_guardrail, output_guardrail

from app.model import get_model

NUMBER = "4417-2290-8831"


@input_guardrail
async def on_topic(ctx, agent, items):
    await asyncio.sleep(0.2)  # so that the model is likely to answer first
    return GuardrailFunctionOutput(None, tripwire_triggered="homework" in items[-1]["content"])


@output_guardrail
def no_numbers(ctx, agent, answer):
    return GuardrailFunctionOutput(None, tripwire_triggered=NUMBER in answer)


@function_tool
def lookup() -> str:
    """Look up the account."""
    return f"Account {NUMBER}"


@function_tool(needs_approval=True)
def close() -> str:
    """Close the account."""
    return "Closed."


def build_agent():
    options = {"model": get_model(), "tools": [lookup, close]}
    bank = Agent("Bank", output_guardrails=[no_numbers], **options)
    return Agent("Triage", input_guardrails=[on_topic], handoffs=[bank], **options)
