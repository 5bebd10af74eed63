"""Names what in the agents may change or refuse a reply, and what cannot be judged."""

import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from agents import Agent, Handoff, ModelSettings, nest_handoff_history
from agents.extensions.handoff_filters import remove_all_tools
from agents.lifecycle import AgentHooksBase, RunHooksBase

from . import models, private
from .team import Team
from .tool_calls import CHECK

PROVIDER_FILTER = re.compile("guardrail|moderation", re.I)
KNOWN_INPUT_FILTERS = (None, remove_all_tools, nest_handoff_history)


def find(team: Team) -> list[str]:
    found: list[str] = []
    for agent in team.agents.values():
        # Only the start of an agent that nothing leads to comes before all that is said.
        is_first = agent is team.root and len(team.speakers) == 1
        parts = [*_of_agent(agent, is_first), *_of_tools(agent), *_of_handoffs(agent)]
        found += [f"{part} of agent {agent.name}" for part in parts]
    litellm = sys.modules.get("litellm")
    found += [f"litellm.{n}" for n in ("callbacks", "post_call_rules") if getattr(litellm, n, None)]
    return list(dict.fromkeys(found))


def run_at_the_end(agents: Iterable[Agent]) -> bool:
    """Whether one of theirs has yet to run when the turn pauses."""
    return any(a.output_guardrails or "on_end" in _in_use(a.hooks, AgentHooksBase) for a in agents)


def judge_only_output(team: Team, last: Agent) -> bool:
    """Whether the text before the final output would slip past the filters that it must pass."""
    guarded = any(agent.output_guardrails for agent in (*team.speakers.values(), last))
    return guarded or _is_structured(last)


def _of_agent(agent: Agent, is_first: bool) -> Iterator[str]:
    if type(agent) is not Agent:
        yield f"the class {type(agent).__name__}"
    yield from _named("output guardrail", agent.output_guardrails)
    parallel = (each for each in agent.input_guardrails if each.run_in_parallel)
    yield from _named("parallel input guardrail", parallel)
    for name in _in_use(agent.hooks, AgentHooksBase):
        if not (is_first and name == "on_start"):
            yield f"the hook {name}"
    if _is_structured(agent):
        yield "the output_type"
    if callable(agent.tool_use_behavior):
        yield "the tool_use_behavior"
    yield from _of_model(agent.model or models.configured(), agent.model_settings)


def _of_model(model: Any, settings: ModelSettings | None) -> Iterator[str]:
    if not (isinstance(model, str | None) or type(model).__module__.startswith("agents.")):
        yield f"the model class {type(model).__name__}"
    if settings:
        given = [settings.extra_args, settings.extra_body, settings.extra_headers]
        for name in filter(PROVIDER_FILTER.search, _keys(given)):
            yield f"the model setting {name}"


def _of_tools(agent: Agent) -> Iterator[str]:
    for holder in (*agent.tools, *agent.mcp_servers):
        for side in ("input", "output"):
            given = getattr(holder, f"tool_{side}_guardrails", None) or ()
            yield from _named("tool guardrail", (each for each in given if each is not CHECK))
    for tool in filter(private.helper_of, agent.tools):
        options = private.helper_options(tool)
        found = [f"the hook {name}" for name in _in_use(options["hooks"], RunHooksBase)]
        if config := options["run_config"]:
            found += _named("input guardrail", config.input_guardrails or ())
            found += _named("output guardrail", config.output_guardrails or ())
            found += _of_model(config.model, config.model_settings)
        yield from (f"{part} in the tool {tool.name}" for part in found)


def _of_handoffs(agent: Agent) -> Iterator[str]:
    for way in (way for way in agent.handoffs if isinstance(way, Handoff)):
        if not private.handoff_target(way):
            yield f"whatever agent is returned by the handoff {way.tool_name}"
        elif getattr(way.input_filter, "__wrapped__", way.input_filter) not in KNOWN_INPUT_FILTERS:
            yield f"the input_filter in the handoff {way.tool_name}"


def _is_structured(agent: Agent) -> bool:
    return agent.output_type not in (None, str)


def _in_use(hooks: object, base: type) -> list[str]:
    return [
        name
        for name, idle in vars(base).items()
        if name.startswith("on_")
        and hooks is not None
        and getattr(getattr(hooks, name), "__func__", None) is not idle
    ]


def _named(kind: str, guardrails: Iterable[Any]) -> list[str]:
    names = (g.name or getattr(g.guardrail_function, "__name__", "(unnamed)") for g in guardrails)
    return [f"the {kind} {name}" for name in names]


def _keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from map(str, value)
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _keys(item)
