"""OpenAI Agents: agents hold no conversation, so one set of them serves every session.

A session is `history` (input items), `agents` (all their names), `active` (the one that spoke
last) and `helpers` (the items of helpers' sessions). While it waits for answers it also has
`paused` (the SDK's RunState) and `context` (the fields that the turn changed).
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

from app.server.adapters.contract import ExternalTool, Outcome, Run, Setup, refuse_name_clash
from app.server.adapters.openai_agents import model_input, paused, private, runner, tools
from app.server.adapters.openai_agents.context import RunContext
from app.server.adapters.openai_agents.histories import STAND_INS, History, shared_sessions
from app.server.adapters.openai_agents.narrator import Narrator, watch_handoff_filters
from app.server.adapters.openai_agents.settled import settle
from app.server.adapters.openai_agents.team import Team
from app.server.adapters.tool_calls import denial
from app.server.errors import GuardrailError, UnreadableStateError
from app.server.events import Prompt


class OpenAIAgentsAdapter:
    framework = "openai-agents"
    filters: Sequence[str] = ()

    def __init__(self, build_agent: Callable[[], Agent], setup: Setup) -> None:
        # By default the SDK uploads every conversation to OpenAI, whoever provides the model.
        if os.environ.get("OPENAI_AGENTS_DISABLE_TRACING", "").lower() not in ("0", "false"):
            set_tracing_disabled(True)
        private.check()
        self._setup, self._team = setup, Team(build_agent())
        self._shared = shared_sessions(self._team)
        runner.install()
        tools.equip(self._team)
        watch_handoff_filters(self._team)
        declined = any(a.model_settings.include_usage is False for a in self._team.agents.values())
        config = RunConfig(
            model_settings=None if declined else ModelSettings(include_usage=True),
            call_model_input_filter=partial(model_input.edit, self._team),
        )
        self._config = runner.with_tool_errors(config)

    def check_tools(self, tools: Sequence[ExternalTool]) -> None:
        refuse_name_clash(tools, self._team.tool_names())

    def parameters(self, tool: str) -> dict[str, Any] | None:
        found = [t.params_json_schema for t in self._team.function_tools() if t.name == tool]
        if all(schema == found[0] for schema in found):
            return found[0] if found else None
        # Agents have different tools of this name. With an id, each keeps its own `$defs`.
        return {"anyOf": [schema | {"$id": f"urn:tool:{n}"} for n, schema in enumerate(found)]}

    async def run(self, run: Run) -> Outcome:
        context = await RunContext.make(self._setup)
        try:
            if run.settled and "paused" in run.state:
                run = replace(run, state=settle(run))
            history, agent, resumed = await self._load(run, context)
            helpers = self._load_helpers(run)
        except (AgentsException, LookupError, TypeError, ValueError) as error:
            raise UnreadableStateError("its saved state does not fit these agents") from error
        if isinstance(run.input, Prompt):
            prompt = {"role": "user", "content": run.input.text}
            history = [*run.window(history, _starts_turn), prompt]
        for call_id, decision in run.answers.decisions.items():
            if not decision.approved:  # the stream would not report a helper's
                run.reply.result(call_id, denial(decision))
        result = await self._stream(run, agent, resumed or history, context.value)
        state: dict[str, Any] = {"history": history, "agents": list(self._team.agents)}
        if kept := {key: helper.items for key, helper in helpers.items() if helper.items}:
            state["helpers"] = kept
        if result.interruptions:
            state |= {"active": self._team.key(agent), "paused": paused.save(result, history)}
            state["speaker"] = self._team.key(result.last_agent)
            return Outcome(state | {"context": context.changes()}, paused.waiting_calls(result))
        # Not `to_input_list()`, which loses earlier turns to a handoff's input filter.
        items = [i.to_input_item() for i in result.new_items if i.type != "tool_approval_item"]
        state["history"] = history + private.without_stranded_calls(items)
        state["active"] = self._team.key(result.last_agent)
        return Outcome(state, output=result.final_output)

    async def _stream(self, run: Run, agent: Agent, given: Any, context: Any) -> RunResultStreaming:
        narrator = Narrator(run.reply, names_speakers=len(self._team.speakers) > 1)
        result = Runner.run_streamed(
            agent,
            given,
            context=context,
            max_turns=None,
            hooks=runner.TurnHooks(run),
            run_config=self._config,
        )
        try:
            async for event in result.stream_events():
                narrator.tell(event)
        except BaseException as error:
            result.cancel()  # the run is a background task
            if isinstance(error, tools.TRIPWIRES):
                raise GuardrailError from None
            raise
        narrator.finish(result)
        return result

    async def _load(
        self, run: Run, context: RunContext
    ) -> tuple[list[Any], Agent, RunState[Any] | None]:
        if run.state is None:
            return [{"role": m.role, "content": m.content} for m in run.seed], self._team.root, None
        history = _items(run.state["history"])
        renamed = self._team.renamed_since(run.state["agents"])
        active = renamed.get(run.state["active"], run.state["active"])
        agent = self._team.speakers.get(active, self._team.root)
        if isinstance(run.input, Prompt):
            return history, agent, None
        context.restore(run.state.get("context", {}))
        return history, agent, await paused.load(run, agent, history, renamed, context.value)

    def _load_helpers(self, run: Run) -> dict[str, History]:
        saved = dict((run.state or {}).get("helpers", {}))
        helpers = {
            key: History(shared, run.window(_items(saved.get(key, [])), _starts_turn))
            for key, shared in self._shared.items()
        }
        STAND_INS.set({id(self._shared[key]): helper for key, helper in helpers.items()})
        return helpers


def _items(saved: Any) -> list[Any]:
    if not isinstance(saved, list) or not all(isinstance(item, dict) for item in saved):
        raise TypeError("a history must be a list of items")
    return saved


def _starts_turn(item: dict[str, Any]) -> bool:
    return item.get("role") == "user"
