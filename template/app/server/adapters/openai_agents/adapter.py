"""OpenAI Agents: agents hold no conversation, so one set of them serves every session.

A session is `history` (input items), `agents` (all their names), `active` (the one that spoke
last) and, while it waits for answers, `paused` (the SDK's RunState).
"""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from agents import (
    Agent,
    AgentsException,
    FunctionTool,
    ModelSettings,
    MultiProvider,
    RunConfig,
    Runner,
    RunResultStreaming,
    RunState,
    StreamEvent,
    ToolApprovalItem,
    set_tracing_disabled,
)

from app.server.adapters.contract import (
    ExternalTool,
    Outcome,
    Run,
    Setup,
    refuse_name_clash,
)
from app.server.adapters.openai_agents import hooks
from app.server.adapters.openai_agents.team import Team, rename_agents
from app.server.adapters.tool_calls import (
    as_call,
    denial,
    result_text,
)
from app.server.context import current_turn
from app.server.errors import ApiError, UnreadableStateError
from app.server.events import Prompt, ToolCall


class OpenAIAgentsAdapter:
    framework = "openai-agents"

    def __init__(self, build_agent: Callable[[], Agent], setup: Setup) -> None:
        # By default the SDK uploads every conversation to OpenAI, whoever provides the model.
        if os.environ.get("OPENAI_AGENTS_DISABLE_TRACING", "").lower() not in ("0", "false"):
            set_tracing_disabled(True)
        self._team = Team(build_agent())
        hooks.install(self._team)
        declined = any(a.model_settings.include_usage is False for a in self._team.agents.values())
        self._config = RunConfig(
            model_provider=MultiProvider(),
            model_settings=None if declined else ModelSettings(include_usage=True),
            call_model_input_filter=partial(hooks.edit_model_input, self._team),
            tool_error_formatter=hooks.describe_failure,
            tool_not_found_behavior="return_error_to_model",
        )

    def check_tools(self, tools: Sequence[ExternalTool]) -> None:
        refuse_name_clash(tools, self._team.tool_names())

    def parameters(self, tool: str) -> dict[str, Any] | None:
        tools = (each for agent in self._team.agents.values() for each in agent.tools)
        found = (
            t.params_json_schema for t in tools if isinstance(t, FunctionTool) and t.name == tool
        )
        return next(found, None)

    async def run(self, run: Run) -> Outcome:
        history, agent, paused = await self._load(run)
        if isinstance(run.input, Prompt):
            history = [
                *run.window(history, _starts_turn),
                {"role": "user", "content": run.input.text},
            ]
        for call_id, decision in run.answers.decisions.items():
            if not decision.approved:  # the stream would not report a nested agent's
                run.reply.result(call_id, denial(decision))
        result = Runner.run_streamed(
            agent,
            paused or history,
            context=None if paused else current_turn(),
            max_turns=None,
            run_config=self._config,
        )
        try:
            async for event in result.stream_events():
                _emit(run, event)
        except BaseException:
            result.cancel()  # the run is a background task
            raise
        return self._outcome(run, history, agent, result)

    async def _load(self, run: Run) -> tuple[list[Any], Agent, RunState[Any] | None]:
        if run.state is None:
            return [{"role": m.role, "content": m.content} for m in run.seed], self._team.root, None
        try:
            history = run.state["history"]
            if not isinstance(history, list) or not all(isinstance(i, dict) for i in history):
                raise TypeError("history must be a list of items")
            renamed = self._team.renamed_since(run.state["agents"])
            active = renamed.get(run.state["active"], run.state["active"])
            agent = self._team.speakers.get(active, self._team.root)
            if isinstance(run.input, Prompt):
                return history, agent, None
            saved = {"original_input": history} | rename_agents(run.state["paused"], renamed)
            context: Any = current_turn()
            paused = await RunState.from_json(agent, saved, context_override=context)
            for item in paused.get_interruptions():
                if _call(item).id not in run.answers:
                    raise LookupError("it waits for another call")
                decision = run.answers.decisions.get(_call(item).id)
                if decision and not decision.approved:
                    paused.reject(item, rejection_message=denial(decision))
                else:
                    paused.approve(item)
            return history, agent, paused
        except (AgentsException, LookupError, TypeError, ValueError) as error:
            raise UnreadableStateError("its saved state does not fit these agents") from error

    def _outcome(
        self, run: Run, history: list[Any], first: Agent, result: RunResultStreaming
    ) -> Outcome:
        state: dict[str, Any] = {"history": history, "agents": list(self._team.agents)}
        if not result.interruptions:
            # Not `to_input_list()`, which loses earlier turns to a handoff's input filter.
            items = [item for item in result.new_items if item.type != "tool_approval_item"]
            if items and items[-1].type == "tool_call_output_item":  # a tool had the last word
                run.reply.say(result_text(result.final_output))
            history = history + [item.to_input_item() for item in items]
            return Outcome(state | {"history": history, "active": result.last_agent.name})
        paused = result.to_state().to_json(context_serializer=lambda _: {})
        if paused["original_input"] == history:
            del paused["original_input"]
        return Outcome(state | {"active": first.name, "paused": paused}, _waiting_calls(result))


def _starts_turn(item: dict[str, Any]) -> bool:
    return item.get("role") == "user"


def _call(item: ToolApprovalItem) -> ToolCall:
    return as_call(item.call_id, item.name, item.arguments)


def _waiting_calls(result: RunResultStreaming) -> list[ToolCall]:
    calls = [_call(item) for item in result.interruptions]
    ids = [call.id for call in calls]
    nested = {item.call_id for item in result.interruptions if item.agent is not result.last_agent}
    outer = {getattr(item, "call_id", None) for item in result.raw_responses[-1].output}
    if len(set(ids)) < len(ids) or nested & outer:  # the user would approve the wrong call
        raise ApiError("turn_failed", "The model gave one id to two calls that wait for an answer.")
    return calls


def _emit(run: Run, event: StreamEvent) -> None:
    if event.type == "raw_response_event":
        if event.data.type in ("response.output_text.delta", "response.refusal.delta"):
            run.reply.say(event.data.delta)
    elif event.type == "run_item_stream_event" and event.item.type != "tool_approval_item":
        item: Any = event.item.to_input_item()
        if item.get("type") == "function_call":
            run.reply.call(as_call(item["call_id"], item["name"], item["arguments"]))
        elif "call_id" in item and "output" in item:
            run.reply.result(item["call_id"], result_text(item["output"]))
