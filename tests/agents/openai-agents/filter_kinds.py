"""Prints what the adapter names as the filters of each kind of agent."""

import json
from dataclasses import replace

from agents import (
    Agent,
    AgentHooks,
    Handoff,
    InputGuardrail,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OutputGuardrail,
    RunConfig,
    RunHooks,
    ToolInputGuardrail,
    ToolOutputGuardrail,
    handoff,
)
from agents.extensions.handoff_filters import remove_all_tools
from agents.mcp import MCPServerStdio
from openai import AsyncOpenAI

from app.server.adapters.contract import Setup
from app.server.project import adapter as Adapter
from app.tools import clear_notes


def check(*_):
    raise NotImplementedError


def hooks(name, base=AgentHooks):
    return type("Hooks", (base.__origin__,), {name: check})()


def agent(**options):
    return Agent("A", **options)


def helper(**options):
    return agent(tools=[Agent("B").as_tool("ask", "Ask.", **options)])


class Wrapper(OpenAIChatCompletionsModel): ...


class Special(Agent): ...


other = Agent("B")
guarded = Agent("C", output_guardrails=[OutputGuardrail(check)])
on_results = {"tool_output_guardrails": [ToolOutputGuardrail(check)]}
on_calls = {"tool_input_guardrails": [ToolInputGuardrail(check)]}
AGENTS = {
    "gate": agent(tools=[clear_notes]),
    "team": agent(handoffs=[handoff(other, input_filter=remove_all_tools)]),
    "helper": helper(),
    "blocking input": agent(input_guardrails=[InputGuardrail(check, run_in_parallel=False)]),
    "first start": agent(hooks=hooks("on_start")),
    "stop": agent(tool_use_behavior="stop_on_first_tool"),
    "parallel input": agent(input_guardrails=[InputGuardrail(check)]),
    "later start": agent(handoffs=[Agent("B", hooks=hooks("on_start"))]),
    "hook": agent(hooks=hooks("on_llm_start")),
    "deep": agent(handoffs=[Agent("B", tools=[guarded.as_tool("ask", "Ask.")])]),
    "tool input": agent(tools=[replace(clear_notes, **on_calls)]),
    "mcp output": agent(mcp_servers=[MCPServerStdio({"command": "unused"}, **on_results)]),
    "run hooks": helper(hooks=hooks("on_llm_end", RunHooks)),
    "run config": helper(run_config=RunConfig(output_guardrails=[OutputGuardrail(check)])),
    "subclass": Special("A"),
    "wrapper": agent(model=Wrapper("any", AsyncOpenAI())),
    "provider": agent(model_settings=ModelSettings(extra_args={"guardrailConfig": {}})),
    "structured": agent(output_type=list[str]),
    "behaviour": agent(tool_use_behavior=check),
    "input filter": agent(handoffs=[handoff(other, input_filter=check)]),
    "by hand": agent(handoffs=[Handoff("go", "Go.", {}, lambda *_, to=other: to, "B")]),
}
AGENTS["by hand"].handoffs.append(handoff(other, is_enabled=False))
print(json.dumps({name: Adapter(lambda a=a: a, Setup()).filters for name, a in AGENTS.items()}))
