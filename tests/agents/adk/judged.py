"""Run as a module, it prints what the adapter takes for a filter in each of these agents."""

import json

from google.adk import Workflow
from google.adk.agents import Agent, SequentialAgent
from google.adk.apps import App
from google.adk.integrations.openai import OpenAILlm, OpenAIResponsesLlm
from google.adk.models import FallbackModel
from google.adk.planners import PlanReActPlanner
from google.adk.plugins import BasePlugin, LoggingPlugin
from google.adk.tools import FunctionTool
from google.adk.tools.agent_tool import AgentTool
from google.adk.workflow import node
from google.genai.types import GenerateContentConfig, SafetySetting

from app.server.adapters.contract import Setup
from app.server.project import adapter as Adapter


def agent(name="a", **options):
    return Agent(name=name, **{"model": OpenAILlm(model="any"), **options})


def nothing(**_):
    return None


def step(node_input: str) -> str:
    """A step, or a tool."""
    return node_input


def with_plugin(plugin):
    return App(name="app", root_agent=agent(), plugins=[plugin])


def hooked(hook):
    plugin = BasePlugin("mine")
    setattr(plugin, hook, nothing)
    return with_plugin(plugin)


def safety(threshold):
    setting = SafetySetting(category="HARM_CATEGORY_HARASSMENT", threshold=threshold)
    return agent(generate_content_config=GenerateContentConfig(safety_settings=[setting]))


def deep(**options):
    inner = SequentialAgent(name="steps", sub_agents=[agent("c", **options)])
    return agent(tools=[AgentTool(agent("b", sub_agents=[inner]), include_plugins=False)])


def mapped(**options):
    return Workflow(name="flow", edges=[("START", agent(parallel_worker=True, **options))])


class Custom(Agent):
    pass


class Wrapped(OpenAILlm):
    pass


GUARD = {"extra_body": {"guardrails": ["pii"]}}
LIVE = {
    "gated": agent(tools=[FunctionTool(step, require_confirmation=True)]),
    "team": deep(),
    "mapped": mapped(),
    "node_as_tool": agent(tools=[node(step)]),
    "opening": agent(before_agent_callback=nothing),
    "prompt_plugin": hooked("on_user_message_callback"),
    "logging": with_plugin(LoggingPlugin()),
    "named_model": agent(model="gemini-2.5-flash"),
    "safety_off": safety("OFF"),
}
HELD = {
    "the after_tool_callback of c": deep(after_tool_callback=nothing),
    "the after_model_callback of a": mapped(after_model_callback=nothing),
    "the before_model_callback of a": agent(before_model_callback=nothing),
    "the before_agent_callback of c": deep(before_agent_callback=nothing),
    "the on_event_callback of the plugin mine": hooked("on_event_callback"),
    "the FunctionNode step": Workflow(name="flow", edges=[("START", agent(), step)]),
    "the Custom a": Custom(name="a", model=OpenAILlm(model="any")),
    "the model Wrapped of a": agent(model=FallbackModel(models=[OpenAILlm(), Wrapped()])),
    "the model's guardrail of a": agent(model=OpenAIResponsesLlm(extra_request_args=GUARD)),
    "the safety_settings of a": safety("BLOCK_LOW_AND_ABOVE"),
    "the planner of a": agent(planner=PlanReActPlanner()),
    "the output_schema of a": agent(output_schema=list[str]),
}


def judge(agents):
    return {name: Adapter(lambda: built, Setup()).filters for name, built in agents.items()}  # noqa: B023


print(json.dumps([judge(LIVE), judge(HELD)]))
