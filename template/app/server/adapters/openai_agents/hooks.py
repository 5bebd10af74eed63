"""How a turn reaches into agents that all sessions share: each hook looks up the running turn."""

import inspect
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    Handoff,
    HandoffInputData,
    HandoffInputFilter,
    ModelResponse,
    RunHooks,
    Tool,
    ToolErrorFormatterArgs,
)
from agents.run import AgentRunner, CallModelData, ModelInputData, set_default_agent_runner
from agents.tool_context import ToolContext

from app.server.adapters.contract import (
    RUN,
    ExternalTool,
    Run,
    refuse_name_clash,
)
from app.server.adapters.openai_agents.team import Team
from app.server.adapters.tool_calls import (
    as_call,
    tool_failure,
)

Invoke = Callable[[ToolContext[Any], str], Awaitable[Any]]


def install(team: Team) -> None:
    set_default_agent_runner(MeteredRunner())
    for agent in team.speakers.values():
        _offer_turn_tools(agent)
    for agent in team.agents.values():
        for way in agent.handoffs:
            if isinstance(way, Handoff) and way.input_filter:
                way.input_filter = _for_the_model_only(way.input_filter)
        for tool in agent.tools:
            # Tools made by the SDK's own helpers have a failure handler already.
            if isinstance(tool, FunctionTool) and not hasattr(
                tool.on_invoke_tool, "__agents_bind_function_tool__"
            ):
                tool.on_invoke_tool = _catching(tool.on_invoke_tool)


class MeteredRunner(AgentRunner):
    """Behind every `Runner` call, so agents run by tools and guardrails are counted too."""

    async def run(self, *args: Any, **kwargs: Any) -> Any:
        return await super().run(*args, **_metered(kwargs))

    def run_streamed(self, *args: Any, **kwargs: Any) -> Any:
        return super().run_streamed(*args, **_metered(kwargs))


class Meter(RunHooks[Any]):
    def __init__(self, run: Run, own: RunHooks[Any]) -> None:
        self._run, self._own = run, own
        for name in dir(own):
            if name.startswith("on_") and name not in vars(Meter):
                setattr(self, name, getattr(own, name))

    async def on_llm_start(self, *args: Any, **kwargs: Any) -> None:
        self._run.model_calls.before()
        await self._own.on_llm_start(*args, **kwargs)

    async def on_llm_end(self, context: Any, agent: Any, response: ModelResponse) -> None:
        self._run.model_calls.after(response.usage.input_tokens, response.usage.output_tokens)
        await self._own.on_llm_end(context, agent, response)

    async def on_tool_start(self, context: Any, agent: Any, tool: Tool) -> None:
        if isinstance(context, ToolContext):
            self._run.tool_calls.before(
                as_call(context.tool_call_id, tool.name, context.tool_arguments)
            )
        await self._own.on_tool_start(context, agent, tool)

    async def on_tool_end(self, context: Any, agent: Any, tool: Tool, result: Any) -> None:
        # An approved call may be a nested agent's, whose results are not in the main stream.
        if isinstance(context, ToolContext) and context.tool_call_id in self._run.answers:
            self._run.reply.result(context.tool_call_id, str(result))
        await self._own.on_tool_end(context, agent, tool, result)


def _metered(options: dict[str, Any]) -> dict[str, Any]:
    run = RUN.get()
    return options | {"hooks": Meter(run, options.get("hooks") or RunHooks())} if run else options


def describe_failure(failure: ToolErrorFormatterArgs[Any]) -> str | None:
    return tool_failure(failure.error) if failure.error else None


def edit_model_input(team: Team, data: CallModelData[Any]) -> ModelInputData:
    run, instructions = RUN.get(), data.model_data.instructions
    if run and run.instructions and data.agent.name in team.speakers:
        instructions = run.instructed(instructions)
    return ModelInputData(_with_distinct_call_ids(data.model_data.input), instructions)


def _with_distinct_call_ids(items: list[Any]) -> list[Any]:
    """Some models number their calls from 0 each time, and the SDK drops what it takes for repeats."""
    seen: Counter[tuple[str, str]] = Counter()
    for index, item in enumerate(items):
        if call_id := item.get("call_id"):
            if repeats := seen[item["type"], call_id]:
                items[index] = item | {"call_id": f"{call_id}_{repeats}"}
            seen[item["type"], call_id] += 1
    return items


def _for_the_model_only(input_filter: HandoffInputFilter) -> HandoffInputFilter:
    """Left alone, a filter also takes results out of the stream and history, stranding calls."""

    async def apply(data: HandoffInputData) -> HandoffInputData:
        result = input_filter(data)
        filtered = await result if inspect.isawaitable(result) else result
        shown = filtered.new_items if filtered.input_items is None else filtered.input_items
        return filtered.clone(new_items=data.new_items, input_items=shown)

    return apply


def _offer_turn_tools(agent: Agent) -> None:
    """A clone with more tools would not do: handoffs lead to the originals."""

    async def get_all_tools(run_context: Any) -> list[Tool]:
        own = await type(agent).get_all_tools(agent, run_context)
        if not (run := RUN.get()):
            return own
        refuse_name_clash(run.tools, {tool.name for tool in own})  # MCP names are known only now
        return [*own, *(_function_tool(run, tool) for tool in run.tools)]

    agent.get_all_tools = get_all_tools  # type: ignore[method-assign]


def _function_tool(run: Run, tool: ExternalTool) -> FunctionTool:
    """A client's tool pauses as if for approval, and then returns what the client sent."""

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        if tool.call is None:
            return run.answers.results[context.tool_call_id]
        return await tool.call(as_call(None, tool.name, arguments).arguments)

    return FunctionTool(
        tool.name,
        tool.description,
        tool.parameters,
        _catching(invoke),
        strict_json_schema=False,
        needs_approval=tool.needs_approval or tool.call is None,
    )


def _catching(invoke: Invoke) -> Invoke:
    async def attempt(context: ToolContext[Any], arguments: str) -> Any:
        try:
            return await invoke(context, arguments)
        except Exception as error:
            return tool_failure(error)

    return attempt
