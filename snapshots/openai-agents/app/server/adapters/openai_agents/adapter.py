"""OpenAI Agents: agents hold no conversation, so one set of them serves every session."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from agents import Agent, ModelSettings, RunConfig, Runner, RunResultStreaming

from ...core.errors import ApiError, GuardrailError
from ...core.events import Prompt
from ..builders import Builder
from ..contract import ExternalTool, Outcome, Run, Setup, refuse_input, refuse_name_clash
from ..functions import takes_prompt
from ..tool_calls import denial
from . import checks, filters, model_calls, pauses, runner, tool_calls, tracing
from .context import RunContext
from .events import Events, watch_handoff_filters
from .functions import run_function
from .scope import SCOPE, Scope
from .sharing import shared_sessions
from .state import load
from .team import Team


class OpenAIAgentsAdapter:
    framework = "openai-agents"
    input_schema: dict[str, Any] | None = None

    def __init__(self, given: Any, setup: Setup) -> None:
        tracing.keep_turns_out()
        self._function = given if takes_prompt(given) else None
        given = Agent(given.__name__) if self._function else given  # which only names its sessions
        self._setup, self._team = setup, Team(Builder(given, setup, Agent, "an Agent").once())
        checks.check(self._team)
        self.filters: Sequence[str] = filters.find(self._team)
        self._shared = shared_sessions(self._team)
        model_calls.install()
        runner.install()
        tool_calls.equip_team(self._team)
        watch_handoff_filters(self._team)
        declined = any(a.model_settings.include_usage is False for a in self._team.agents.values())
        config = RunConfig(
            model_settings=None if declined else ModelSettings(include_usage=True),
            call_model_input_filter=partial(model_calls.edit_input, self._team),
        )
        self._config: RunConfig = runner.served(config)

    def check_input(self, prompt: Prompt) -> None:
        refuse_input(prompt)

    def check_tools(self, tools: Sequence[ExternalTool]) -> None:
        refuse_name_clash(tools, self._team.tool_names())

    def parameters(self, tool: str) -> dict[str, Any] | None:
        found = [t.params_json_schema for t in self._team.function_tools() if t.name == tool]
        if all(schema == found[0] for schema in found):
            return found[0] if found else None
        # Agents have different tools of this name. With an id, each keeps its own `$defs`.
        return {"anyOf": [schema | {"$id": f"urn:tool:{n}"} for n, schema in enumerate(found)]}

    async def run(self, run: Run) -> Outcome:
        SCOPE.set(scope := Scope(run, self._team.speaks))
        context = await RunContext.make(self._setup)
        state = await load(scope, self._team, context, self._shared)
        run.expose(state=state)
        if self._function:
            return await run_function(self._function, run, state)
        for call_id, decision in run.answers.decisions.items():
            if not decision.approved:  # the stream would not report a helper's
                run.reply.result(call_id, denial(decision))
        events = Events(scope, names_speakers=len(self._team.speakers) > 1)
        result = Runner.run_streamed(
            state.agent,
            state.resumed or state.history,
            context=context.value,
            max_turns=None,
            hooks=runner.TurnHooks(scope),
            run_config=self._config_for(state.agent),
        )
        run.keep_state(lambda saved: saved | state.beside_history(result.last_agent, True))
        await _follow(result, events)
        is_judged = run.reply.held and filters.judge_only_output(self._team, result.last_agent)
        events.finish(result, only_output=is_judged)
        if result.interruptions:
            unfiltered = filters.run_at_the_end([*self._team.agents.values(), result.last_agent])
            return Outcome(state.dump(result), pauses.waiting_calls(result), unfiltered=unfiltered)
        return Outcome(state.dump(result), output=result.final_output)

    def _config_for(self, agent: Agent) -> RunConfig:
        """The first agent's input guardrails see every prompt, whichever agent it goes to."""
        missing = [g for g in self._team.root.input_guardrails if g not in agent.input_guardrails]
        return replace(self._config, input_guardrails=missing) if missing else self._config


async def _follow(result: RunResultStreaming, events: Events) -> None:
    try:
        async for event in result.stream_events():
            events.tell(event)
    except BaseException as error:
        result.cancel()  # the run is a background task
        if isinstance(error, tool_calls.TRIPWIRES):
            raise GuardrailError from None
        raise
    # A checkpoint would pass for an empty answer. There are none before 0.30.
    if getattr(result, "checkpoint_reason", None):
        message = "The model stopped at a checkpoint, with no answer. Give it a later deadline."
        raise ApiError("turn_failed", message)
