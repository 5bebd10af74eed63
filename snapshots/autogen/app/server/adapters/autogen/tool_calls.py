"""The server's part in every tool call: one workbench in place of an agent's own."""

import asyncio
import copy
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from autogen_agentchat.agents import UserProxyAgent
from autogen_agentchat.messages import BaseAgentEvent, BaseChatMessage
from autogen_agentchat.messages import ModelClientStreamingChunkEvent as Chunk
from autogen_core.tools import StaticStreamWorkbench, StaticWorkbench, TextResultContent, ToolResult
from pydantic import ValidationError

from ...core.events import ToolCall
from ..contract import ExternalTool
from ..tool_calls import DENIED, as_call, recap
from ..tool_errors import tool_failure
from .agents import (
    Node,
    bench_tools,
    helper_of,
    is_a,
    is_gated,
    own_tools,
    walk,
)
from .rewinding import attempt
from .scope import APPROVED, IN_FUNCTION, Paused, Place, Scope

SCHEMAS: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
NOT_ASKED = "Error: this call needs approval, and nobody was asked. Call the tool again."
UNSEEN = "(The call has ended. The agent did not pass its result on.)"


@dataclass
class Batch:
    """The calls of one model reply. If a helper waits for the user, the others are not redone."""

    results: dict[str, list[Any]] = field(default_factory=dict)
    """By call id: its text, and whether that is an error."""
    entered: list[str] = field(default_factory=list)
    """The calls of the helpers that wait."""
    denied: list[str] = field(default_factory=list)
    paused: bool = False


class Workbench(StaticStreamWorkbench):
    """AutoGen passes a helper's messages on only from this class."""

    def __init__(
        self, benches: Sequence[Any], added: Sequence[ExternalTool], scope: Scope, place: Place
    ) -> None:
        tools = {name: tool for bench in benches for name, tool in bench_tools(bench).items()}
        super().__init__(list(tools.values()))
        self._benches, self._named, self._scope, self._place = benches, tools, scope, place
        self._added = {tool.name: tool for tool in added}
        self._owners: dict[str, Any] = {}
        self._gated = {name for name, tool in tools.items() if is_gated(tool)}
        self._gated |= {tool.name for tool in added if tool.needs_approval or not tool.call}
        self.pausing = self._gated | scope.run.tool_calls.approvers.rules.keys()
        """The tools whose calls may wait."""
        self.resumed, self.batch = Batch(), Batch()
        self.replaying = False

    def waits_at(self, call: ToolCall) -> bool:
        return call.tool in self._gated or self._scope.run.tool_calls.must_ask(call)

    async def list_tools(self) -> list[Any]:
        schemas = {
            name: {"name": name, "description": tool.description, "parameters": tool.parameters}
            for name, tool in self._added.items()
        }
        for bench in self._benches:
            for schema in await _schemas(bench):
                schemas[schema["name"]], self._owners[schema["name"]] = schema, bench
        return list(schemas.values())

    async def call_tool(
        self, name: str, arguments: Any = None, cancellation_token: Any = None, call_id: Any = None
    ) -> Any:
        return [item async for item in self.call_tool_stream(name, arguments, None, call_id)][-1]

    async def call_tool_stream(
        self, name: str, arguments: Any = None, cancellation_token: Any = None, call_id: Any = None
    ) -> AsyncGenerator[Any, None]:
        scope, call = self._scope, as_call(call_id, name, arguments)
        try:
            task = asyncio.ensure_future(self._take_turns(call))
            *messages, result = await scope.token.link_future(task)
        except Paused:
            self.batch.paused = True
            yield _result(name, "")
            return
        except (Exception, asyncio.CancelledError) as error:
            # If this raised, even for a cancellation, AutoGen would wait for a result for ever.
            text = "Cancelled." if scope.token.is_cancelled() else tool_failure(error)
            messages, result = [], _result(name, text, is_error=True)
        if scope.token.is_cancelled():  # which says nothing of what the call has done
            yield result
            return
        if result.is_error and (ran := self._approved_inside(name)):
            result = _result(name, f"{result.to_text()}\n{recap(ran)}", is_error=True)
        self.batch.results[call.id] = [result.to_text(), result.is_error]
        if self.replaying and scope.keep:
            await scope.keep()
        scope.run.tool_calls.after(call.id, result.to_text())
        if name in self.pausing:
            is_unseen = self._place.is_screened and call.id not in self.batch.denied
            scope.settled[call.id] = UNSEEN if is_unseen else result.to_text()
            self._place.answered.append((call, scope.settled[call.id]))
        for message in messages:  # a team's termination condition reads them
            if _is_whole_message(message):
                scope.seen.add(message.id)
                is_task = message.source == "user"  # which starts no turn of that team's thread
                marked = {"metadata": message.metadata | {"helper": name}}
                yield message.model_copy(update=marked) if is_task else message
        yield result

    def _approved_inside(self, name: str) -> list[tuple[ToolCall, str]]:
        """A helper that fails takes the news of these with it, and might be asked again."""
        helper = helper_of(self._named.get(name))
        places = [self._scope.places[node] for node in walk(helper)] if helper else []
        return [ended for place in places for ended in place.answered]

    async def _take_turns(self, call: ToolCall) -> list[Any]:
        """A helper can wait in one place only, so one that may wait takes one task at a time."""
        if done := self.resumed.results.get(call.id):
            return [_result(call.tool, *done)]
        if (helper := helper_of(self._named.get(call.tool))) is None:
            IN_FUNCTION.set(True)
            return await self._consent(call)
        places = self._scope.places
        async with places[helper].lock if _may_pause(helper, self._scope) else nullcontext():
            if any(places[node].pause for node in walk(helper)):
                raise Paused
            try:
                async with attempt(self._scope, helper):
                    was_approved = f"{call.tool} {call.id}" in self._scope.run.tool_calls.spent
                    if call.id in self.resumed.entered and (
                        call.tool in self._gated or was_approved
                    ):
                        APPROVED.set(True)  # that was spent when the helper began
                        return await self._run(call.tool, call.arguments, call.id)
                    return await self._consent(call)
            except Paused:
                self.batch.entered.append(call.id)
                raise

    async def _consent(self, call: ToolCall) -> list[Any]:
        verdict = self._scope.run.tool_calls.before(call)
        if isinstance(verdict, str):
            self.batch.denied += [call.id] if verdict.startswith(DENIED) else []
            return [_result(call.tool, verdict)]
        if call.tool in self._gated and verdict is call:  # an approver's is another object
            return [_result(call.tool, NOT_ASKED, is_error=True)]
        APPROVED.set(verdict is not call)
        # A helper's own steps are recorded.
        steers = call.tool in self._scope.handoffs or helper_of(self._named.get(call.tool))
        runs = self._run if steers else self._scope.run.recorded("tool", self._run)
        return await runs(call.tool, verdict.arguments, call.id)

    async def _run(self, name: str, arguments: Mapping[str, Any], call_id: str) -> list[Any]:
        """Any messages of the tool, then its result."""
        if (bench := self._owners.get(name)) is None:
            call = self._added[name].call
            assert call, "a client's tool pauses the turn"
            return [_result(name, await call(dict(arguments)))]
        given = name, arguments, self._scope.token_for_a_call(), call_id
        if is_a(bench, StaticWorkbench):
            argument_type = self._named[name].args_type().__name__ if name in self._named else None

            def describe(error: Exception) -> str:
                if isinstance(error, ValidationError) and error.title == argument_type:
                    return str(error)  # quotes only the model, which needs it to try again
                return tool_failure(error, corrects=True)

            bench = copy.copy(bench)  # it may serve other sessions
            vars(bench)["_format_errors"] = describe
        if not is_a(bench, StaticStreamWorkbench) or bench._tool_overrides:
            return [await bench.call_tool(*given)]
        items, is_helper = [], helper_of(self._named.get(name)) is not None
        async for item in bench.call_tool_stream(*given):
            items.append(item)
            if _is_whole_message(item) and not (is_helper or self._scope.run.reply.held):
                self._scope.run.progress(item.to_text(), call_id)
        return items


def _is_whole_message(item: object) -> bool:
    return is_a(item, BaseChatMessage, BaseAgentEvent) and not is_a(item, Chunk)


def _may_pause(helper: Node, scope: Scope) -> bool:
    return bool(scope.run.tool_calls.approvers.rules) or any(
        is_a(node, UserProxyAgent) or any(map(is_gated, own_tools(node).values()))
        for node in walk(helper)
    )


async def _schemas(bench: Any) -> Any:
    """AutoGen would work out each tool's schema again for every model call and tool call."""
    if type(bench).list_tools is not StaticWorkbench.list_tools or bench._tool_overrides:
        return await bench.list_tools()
    for tool in bench._tools:
        if tool not in SCHEMAS:
            SCHEMAS[tool] = tool.schema
    return [SCHEMAS[tool] for tool in bench._tools]


def _result(name: str, text: str, is_error: bool = False) -> ToolResult:
    return ToolResult(name=name, result=[TextResultContent(content=text)], is_error=is_error)
