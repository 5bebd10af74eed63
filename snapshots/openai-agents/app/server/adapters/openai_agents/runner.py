"""Stands behind every `Runner` call, so agents that tools and guardrails run are part of the turn."""

from dataclasses import replace
from typing import Any

from agents import (
    Agent,
    CustomTool,
    FunctionTool,
    ModelResponse,
    MultiProvider,
    RunConfig,
    RunHooks,
    Tool,
)
from agents.run import AgentRunner, get_default_agent_runner, set_default_agent_runner
from agents.tool_context import ToolContext

from ...core.errors import ApiError
from ...core.events import ToolCall
from ..tool_calls import result_text
from . import built_in, limits, sharing, tool_calls
from .items import as_dict, read_call, running_call
from .models import ProjectModels
from .scope import SCOPE, Question, Scope


def install() -> None:
    if not isinstance(own := get_default_agent_runner(), TurnRunner):
        set_default_agent_runner(TurnRunner(own))
    limits.mark_default()


class TurnRunner(AgentRunner):
    def __init__(self, own: AgentRunner) -> None:
        self._own = own
        """The SDK's, or one that the application has set."""

    async def run(self, starting_agent: Agent, input: Any, **options: Any) -> Any:
        return await self._own.run(starting_agent, input, **_in_turn(starting_agent, options))

    def run_sync(self, starting_agent: Agent, input: Any, **options: Any) -> Any:
        return self._own.run_sync(starting_agent, input, **_in_turn(starting_agent, options))

    def run_streamed(self, starting_agent: Agent, input: Any, **options: Any) -> Any:
        return self._own.run_streamed(starting_agent, input, **_in_turn(starting_agent, options))


class TurnHooks(RunHooks[Any]):
    is_helper = False

    def __init__(self, scope: Scope, own: RunHooks[Any] | None = None) -> None:
        self._scope, self._run, self._own = scope, scope.run, own or RunHooks()
        self._screens: list[str] = []
        for name in dir(own) if own else ():
            if name.startswith("on_") and name not in vars(TurnHooks):
                setattr(self, name, getattr(self._own, name))

    async def on_llm_start(self, context: Any, agent: Any, system: Any, items: list[Any]) -> None:
        self._scope.questions[self] = Question(agent.name, self.is_helper, system, items)
        while self._screens:
            self._run.tool_calls.after(self._screens.pop(), "[screenshot]")
        await self._own.on_llm_start(context, agent, system, items)

    async def on_llm_end(self, context: Any, agent: Any, response: ModelResponse) -> None:
        for item in response.output:
            if call_id := getattr(item, "call_id", None):
                self._scope.model_items[call_id] = item
                if item.type == "computer_call":  # no later hook is told which call it runs
                    self._stop_if_answered(read_call(item))
                    self._screens.append(call_id)
        await self._own.on_llm_end(context, agent, response)

    async def on_handoff(self, context: Any, from_agent: Any, to_agent: Any) -> None:
        tool_calls.equip(to_agent)  # it may have been unknown at start-up
        await self._own.on_handoff(context=context, from_agent=from_agent, to_agent=to_agent)

    async def on_tool_start(self, context: Any, agent: Any, tool: Tool) -> None:
        if _is_own(context, tool) and not tool_calls.is_checked(tool):  # as a sandbox's are not
            self._stop_if_answered(running_call(context))
        await self._own.on_tool_start(context, agent, tool)

    async def on_tool_end(self, context: Any, agent: Any, tool: Tool, result: Any) -> None:
        if _is_own(context, tool):
            self._ended(context.tool_call_id, str(result))
        elif built_in.is_checked(tool):
            self._ended(built_in.latest_id(), str(result))
        await self._own.on_tool_end(context, agent, tool, result)

    def _ended(self, call_id: str, result: str) -> None:
        self._run.tool_calls.after(call_id, result)

    def _stop_if_answered(self, call: ToolCall) -> None:
        """For a call that cannot be given a result in place of its own."""
        if self._scope.objection(call) is not None:
            message = "The agent tried to run a call that was already answered."
            raise ApiError("turn_failed", message)


class HelperHooks(TurnHooks):
    """A helper's calls are shown only if they waited for an answer, and then so are their results."""

    is_helper = True

    async def on_llm_start(self, context: Any, agent: Any, system: Any, items: list[Any]) -> None:
        answers = self._run.answers  # a guardrail may have given the result
        for item in map(as_dict, reversed(items) if answers.decisions or answers.results else ()):
            if item.get("call_id") in answers and item["type"].endswith("_output"):
                self._run.reply.result(item["call_id"], result_text(item.get("output", "")))
        await super().on_llm_start(context, agent, system, items)

    def _ended(self, call_id: str, result: str) -> None:
        if call_id in self._run.answers:
            self._run.reply.result(call_id, result)
        super()._ended(call_id, result)


def _is_own(context: Any, tool: Tool) -> bool:
    """Whether it names this tool's call. A helper's shell gets that of the call of the helper."""
    return isinstance(context, ToolContext) and isinstance(tool, FunctionTool | CustomTool)


def _in_turn(agent: Agent, options: dict[str, Any]) -> dict[str, Any]:
    scope = SCOPE.get()
    if not scope or isinstance(options.get("hooks"), TurnHooks):
        return options
    tool_calls.equip(agent)
    return options | {
        "hooks": HelperHooks(scope, options.get("hooks")),
        "session": sharing.for_this_turn(scope, options.get("session")),
        "run_config": served(options.get("run_config") or {}),
        "max_turns": limits.owners(options.get("max_turns")),
    }


def served(config: RunConfig | dict[str, Any]) -> Any:
    """The model hears of a tool that raised or does not exist, in the owner's words if given. An
    agent that names no model gets the project's, unless the owner has a provider class."""
    given = config if isinstance(config, dict) else vars(config)
    changes: dict[str, Any] = {
        "tool_error_formatter": given.get("tool_error_formatter") or tool_calls.describe_failure,
        "tool_not_found_behavior": "return_error_to_model",
    }
    if (provider := given.get("model_provider")) is None or type(provider) is MultiProvider:
        changes["model_provider"] = ProjectModels(provider)
    return config | changes if isinstance(config, dict) else replace(config, **changes)
