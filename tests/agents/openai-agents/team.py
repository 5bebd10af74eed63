"""Handoffs, a nested agent and a guardrail. With EDITED set, the same after its owner's edits."""

import os

from agents import (
    Agent,
    FunctionTool,
    GuardrailFunctionOutput,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    Runner,
    function_tool,
    handoff,
    input_guardrail,
    nest_handoff_history,
)
from agents.extensions.handoff_filters import remove_all_tools

from app import probes
from app.model import get_model
from app.server import current_turn
from app.tools import add_note, list_notes

EDITED = os.environ.get("EDITED", "")
spend = function_tool(probes.spend, needs_approval=True)
retired = function_tool(probes.spend, name_override="retired", needs_approval=True)


def agent(role, **options):
    return Agent(name=role + EDITED, instructions=role + EDITED, model=get_model(), **options)


@function_tool
def plan(context: RunContextWrapper):
    return f"{context.context.user} {len(context.context.context)}"


async def explode_by_hand(context, arguments):
    return await probes.explode()


class OwnHooks(RunHooks):
    async def on_agent_start(self, context, agent):
        current_turn().state["hooks"] = ["start"]

    async def on_llm_end(self, context, agent, response):
        current_turn().state["hooks"].append("answer")


@function_tool
def hooks_seen():
    return " ".join(current_turn().state["hooks"])


@input_guardrail(run_in_parallel=False)
async def screen(context, agent_, prompt):
    question = current_turn().context.get("screen")
    verdict = question and (await Runner.run(agent("screen"), question)).final_output
    return GuardrailFunctionOutput(None, tripwire_triggered=verdict == "refuse")


def forget_earlier_turns(data):
    return remove_all_tools(data.clone(input_history=data.input_history[-1:]))


async def summarise(data):
    return nest_handoff_history(data, history_mapper=lambda _: list(data.input_history[-1:]))


def build_agent():
    helper = agent("helper", tools=[spend, plan, function_tool(probes.explode)])
    tools = [add_note, list_notes, spend, plan, hooks_seen]
    tools += [
        FunctionTool("by_hand", "Raise.", {"type": "object", "properties": {}}, explode_by_hand),
        helper.as_tool("ask", "Ask.", hooks=OwnHooks()),
        helper.as_tool("ask_apart", "Ask.", run_config=RunConfig()),
        function_tool(probes.count) if EDITED else retired,
    ]
    billing = agent("billing", tools=tools)
    refunds = agent("refunds", tools=tools)
    clerk = agent("clerk", tools=[add_note], tool_use_behavior="stop_on_first_tool")
    triage = agent("triage", tools=tools, input_guardrails=[screen])
    triage.handoffs = [
        billing,
        handoff(refunds, tool_name_override="refund", input_filter=forget_earlier_turns),
        handoff(refunds, tool_name_override="refund_with_summary", input_filter=summarise),
        handoff(clerk, tool_name_override="clerk"),
    ]
    if not os.environ.get("CLOSED"):
        triage.handoffs.append(handoff(agent("closed", tools=[spend]), tool_name_override="closed"))
    billing.handoffs = [handoff(triage, tool_name_override="back")]
    return triage
