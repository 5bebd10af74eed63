"""OpenAI Agents: agents hold no conversation, so one set of them serves every session.

A session is `history` (input items), `agents` (all their names), `active` (the one that spoke
last), `helpers` (the items of helpers' sessions) and `context` (the fields that code has changed).
While it waits for answers it also has `paused` (the SDK's RunState) and `speaker` (the agent that
waits), and `active` is the agent that the run began with.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from agents import (
    Agent,
    AgentsException,
    ModelSettings,
    RunConfig,
    Runner,
    RunResultStreaming,
    RunState,
    set_tracing_disabled,
)

from ...core.errors import GuardrailError, UnreadableStateError
from ...core.events import Prompt
from ..contract import ExternalTool, Outcome, Run, Setup, refuse_name_clash
from ..tool_calls import denial
from . import (
    filters,
    model_input,
    models,
    paused,
    private,
    runner,
    tools,
)
from .context import RunContext
from .histories import History, shared_sessions
from .narrator import Narrator, watch_handoff_filters
from .scope import SCOPE, Scope
from .settled import settle
from .team import Team


class OpenAIAgentsAdapter:
    framework = "openai-agents"

    def __init__(self, build_agent: Callable[[], Agent], setup: Setup) -> None:
        # By default the SDK uploads every conversation to OpenAI, whoever provides the model.
        if os.environ.get("OPENAI_AGENTS_DISABLE_TRACING", "").lower() not in ("0", "false"):
            set_tracing_disabled(True)
        private.check()
        self._setup, self._team = setup, Team(build_agent())
        models.check(self._team.agents.values())
        self.filters: Sequence[str] = filters.find(self._team)
        self._shared = shared_sessions(self._team)
        runner.install()
        tools.equip(self._team)
        watch_handoff_filters(self._team)
        declined = any(a.model_settings.include_usage is False for a in self._team.agents.values())
        config = RunConfig(
            model_settings=None if declined else ModelSettings(include_usage=True),
            call_model_input_filter=partial(model_input.edit, self._team),
        )
        self._config: RunConfig = runner.served(config)

    def check_tools(self, tools: Sequence[ExternalTool]) -> None:
        refuse_name_clash(tools, self._team.tool_names())

    def parameters(self, tool: str) -> dict[str, Any] | None:
        found = [t.params_json_schema for t in self._team.function_tools() if t.name == tool]
        if all(schema == found[0] for schema in found):
            return found[0] if found else None
        # Agents have different tools of this name. With an id, each keeps its own `$defs`.
        return {"anyOf": [schema | {"$id": f"urn:tool:{n}"} for n, schema in enumerate(found)]}

    async def run(self, run: Run) -> Outcome:
        SCOPE.set(scope := Scope(run))
        context = await RunContext.make(self._setup)
        try:
            if run.settled and "paused" in run.state:
                run = replace(run, state=settle(run))
            history, agent, resumed = await self._load(run, context)
            helpers = self._load_helpers(run)
        except (AgentsException, LookupError, TypeError, ValueError) as error:
            raise UnreadableStateError("its saved state does not fit these agents") from error
        scope.stand_ins = {id(each): helpers[key] for key in helpers for each in self._shared[key]}
        if isinstance(run.input, Prompt):
            prompt = {"role": "user", "content": run.input.text}
            history = [*run.window(history, _starts_turn), prompt]
        for call_id, decision in run.answers.decisions.items():
            if not decision.approved:  # the stream would not report a helper's
                run.reply.result(call_id, denial(decision))
        narrator = Narrator(scope, names_speakers=len(self._team.speakers) > 1)
        result = Runner.run_streamed(
            agent,
            resumed or history,
            context=context.value,
            max_turns=None,
            hooks=runner.TurnHooks(scope),
            run_config=self._config_for(agent),
        )

        def beside_history(is_paused: bool) -> dict[str, Any]:
            return {
                "context": context.changes(is_paused),
                "helpers": {key: [*each.items] for key, each in helpers.items() if each.items},
                "speaker" if is_paused else "active": self._team.key(result.last_agent),
            }

        run.keep_state(lambda state: state | beside_history(True))
        await _follow(result, narrator)
        is_judged = run.reply.held and filters.judge_only_output(self._team, result.last_agent)
        narrator.finish(result, only_output=is_judged)
        state: dict[str, Any] = {"history": history, "agents": list(self._team.agents)}
        state |= beside_history(bool(result.interruptions))
        if result.interruptions:
            state |= {"active": self._team.key(agent), "paused": paused.save(result, history)}
            unfiltered = filters.run_at_the_end([*self._team.agents.values(), result.last_agent])
            return Outcome(state, paused.waiting_calls(result), unfiltered=unfiltered)
        # Not `to_input_list()`, which loses earlier turns to a handoff's input filter.
        items = [i.to_input_item() for i in result.new_items if i.type != "tool_approval_item"]
        state["history"] = history + private.without_stranded_calls(items)
        return Outcome(state, output=result.final_output)

    def _config_for(self, agent: Agent) -> RunConfig:
        """The first agent's input guardrails see every prompt, whichever agent it goes to."""
        missing = [g for g in self._team.root.input_guardrails if g not in agent.input_guardrails]
        return replace(self._config, input_guardrails=missing) if missing else self._config

    async def _load(
        self, run: Run, context: RunContext
    ) -> tuple[list[Any], Agent, RunState[Any] | None]:
        if run.state is None:
            return [{"role": m.role, "content": m.content} for m in run.seed], self._team.root, None
        history = _items(run.state["history"])
        renamed = self._team.renamed_since(run.state["agents"])
        active = renamed.get(run.state["active"], run.state["active"])
        agent = self._team.speakers.get(active, self._team.root)
        context.restore(run.state.get("context", []), resumes=not isinstance(run.input, Prompt))
        if isinstance(run.input, Prompt):
            return history, agent, None
        return history, agent, await paused.load(run, agent, history, renamed, context.value)

    def _load_helpers(self, run: Run) -> dict[str, History]:
        saved = dict((run.state or {}).get("helpers", {}))
        helpers = {
            key: History(shared[0], run.window(_items(saved.get(key, [])), _starts_turn))
            for key, shared in self._shared.items()
        }
        return helpers


async def _follow(result: RunResultStreaming, narrator: Narrator) -> None:
    try:
        async for event in result.stream_events():
            narrator.tell(event)
    except BaseException as error:
        result.cancel()  # the run is a background task
        if isinstance(error, tools.TRIPWIRES):
            raise GuardrailError from None
        raise


def _items(saved: Any) -> list[Any]:
    if not isinstance(saved, list) or not all(isinstance(item, dict) for item in saved):
        raise TypeError("a history must be a list of items")
    return saved


def _starts_turn(item: dict[str, Any]) -> bool:
    return item.get("role") == "user"
