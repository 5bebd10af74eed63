"""Stands behind every `Runner` call, so agents that tools and guardrails run are part of the turn."""

from dataclasses import replace
from typing import Any

from agents import CustomTool, FunctionTool, ModelResponse, MultiProvider, RunConfig, RunHooks, Tool
from agents.run import DEFAULT_MAX_TURNS, AgentRunner, set_default_agent_runner
from agents.tool_context import ToolContext

from ..tool_calls import result_text
from . import built_in, histories, model_calls, private, tools
from .calls import BUILT_IN, as_dict
from .models import ProjectModels
from .scope import SCOPE, Question, Scope


class _Unset(int):
    """The SDK's default `max_turns`, told apart from the same number as an owner's choice."""


def install() -> None:
    model_calls.install()
    set_default_agent_runner(TurnRunner())
    private.set_default_max_turns(_Unset(DEFAULT_MAX_TURNS))


class TurnRunner(AgentRunner):
    async def run(self, *args: Any, **kwargs: Any) -> Any:
        return await super().run(*args, **_in_turn(kwargs))

    def run_streamed(self, *args: Any, **kwargs: Any) -> Any:
        return super().run_streamed(*args, **_in_turn(kwargs))


class TurnHooks(RunHooks[Any]):
    is_helper = False

    def __init__(self, scope: Scope, own: RunHooks[Any] | None = None) -> None:
        self._scope, self._run, self._own = scope, scope.run, own or RunHooks()
        for name in dir(own) if own else ():
            if name.startswith("on_") and name not in vars(TurnHooks):
                setattr(self, name, getattr(self._own, name))

    async def on_llm_start(self, context: Any, agent: Any, system: Any, items: list[Any]) -> None:
        for item in self._answered(items):
            if item["type"].removesuffix("_output") in BUILT_IN:  # `on_tool_end` has no id for it
                self._run.tool_calls.after(item["call_id"], result_text(item.get("output", "")))
        built_in.hide_errors(agent)  # it may have been unknown at start-up
        self._scope.questions[self] = Question(agent.name, self.is_helper, system, items)
        await self._own.on_llm_start(context, agent, system, items)

    async def on_llm_end(self, context: Any, agent: Any, response: ModelResponse) -> None:
        for item in response.output:
            built_in.check_new(self._run, agent, item)
        await self._own.on_llm_end(context, agent, response)

    async def on_tool_start(self, context: Any, agent: Any, tool: Tool) -> None:
        # A custom tool, or a tool of an agent that was unknown at start-up.
        if _is_own(context, tool) and not tools.is_checked(tool):
            built_in.stop_at(tools.objection(self._run, context))
        await self._own.on_tool_start(context, agent, tool)

    async def on_tool_end(self, context: Any, agent: Any, tool: Tool, result: Any) -> None:
        if _is_own(context, tool):
            self._run.tool_calls.after(context.tool_call_id, str(result))
        await self._own.on_tool_end(context, agent, tool, result)

    def _answered(self, items: list[Any]) -> list[dict[str, Any]]:
        """The results of the calls that waited, latest first."""
        answers = self._run.answers
        latest = map(as_dict, reversed(items) if answers.decisions or answers.results else ())
        return [i for i in latest if i.get("call_id") in answers and i["type"].endswith("_output")]


class HelperHooks(TurnHooks):
    """A helper's calls are shown only if they waited for an answer, and then so are their results."""

    is_helper = True

    async def on_llm_start(self, context: Any, agent: Any, system: Any, items: list[Any]) -> None:
        for item in self._answered(items):  # a guardrail may have given the result
            self._run.reply.result(item["call_id"], result_text(item.get("output", "")))
        await super().on_llm_start(context, agent, system, items)

    async def on_tool_end(self, context: Any, agent: Any, tool: Tool, result: Any) -> None:
        if _is_own(context, tool) and context.tool_call_id in self._run.answers:
            self._run.reply.result(context.tool_call_id, str(result))
        await super().on_tool_end(context, agent, tool, result)


def _is_own(context: Any, tool: Tool) -> bool:
    """Whether it names this tool's call. A helper's shell gets that of the call of the helper."""
    return isinstance(context, ToolContext) and isinstance(tool, FunctionTool | CustomTool)


def _in_turn(options: dict[str, Any]) -> dict[str, Any]:
    scope, max_turns = SCOPE.get(), options.get("max_turns")
    if not scope or isinstance(options.get("hooks"), TurnHooks):
        return options
    return options | {
        "hooks": HelperHooks(scope, options.get("hooks")),
        "session": histories.for_this_turn(scope, options.get("session")),
        "run_config": served(options.get("run_config") or {}),
        "max_turns": None if isinstance(max_turns, _Unset) else max_turns,
    }


def served(config: RunConfig | dict[str, Any]) -> Any:
    """The model hears of a tool that raised or does not exist, in the owner's words if given. An
    agent that names no model gets the project's, unless the owner has a provider class."""
    given = config if isinstance(config, dict) else vars(config)
    changes: dict[str, Any] = {
        "tool_error_formatter": given.get("tool_error_formatter") or tools.describe_failure,
        "tool_not_found_behavior": "return_error_to_model",
    }
    if (provider := given.get("model_provider")) is None or type(provider) is MultiProvider:
        changes["model_provider"] = ProjectModels(provider)
    return config | changes if isinstance(config, dict) else replace(config, **changes)
