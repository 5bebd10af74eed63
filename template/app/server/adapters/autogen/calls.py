"""The server's part in every model call and tool call. AutoGen has no hooks, so these wrap."""

import asyncio
import copy
from collections.abc import AsyncIterator, Mapping
from typing import Any
from weakref import WeakKeyDictionary

from autogen_core import CancellationToken
from autogen_core.models import CreateResult
from autogen_core.tools import StaticWorkbench, TextResultContent, ToolResult
from pydantic import ValidationError

from app.server.adapters.contract import (
    ExternalTool,
    Run,
)
from app.server.adapters.tool_calls import (
    as_call,
    tool_failure,
)
from app.server.events import Answers

SCHEMAS: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


class Calls:
    """What the wrappers of one turn share."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.token = CancellationToken()
        self.replaying = isinstance(run.input, Answers)
        self.replay: CreateResult | None = None
        """The reply that paused the last turn. It stands in for this turn's first model call."""
        self.model_error: Exception | None = None
        """A team reports it only as text."""


class Model:
    def __init__(self, client: Any, calls: Calls) -> None:
        self._client = client
        self._calls = calls

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    async def create(self, messages: Any, **options: Any) -> Any:
        return [result async for result in self._call(messages, options, stream=False)][-1]

    def create_stream(self, messages: Any, **options: Any) -> AsyncIterator[Any]:
        # OpenAI reports a stream's usage only if asked, and refuses the option on other calls.
        is_openai = type(self._client).create_stream.__module__.startswith("autogen_ext.models.op")
        if is_openai and "stream_options" not in self._client._create_args:
            options["include_usage"] = True
        return self._call(messages, options, stream=True)

    async def _call(
        self, messages: Any, options: dict[str, Any], stream: bool
    ) -> AsyncIterator[Any]:
        calls = self._calls
        if result := calls.replay:
            calls.replay = None
            yield result
            return
        calls.run.model_calls.before()
        # Some providers refuse a history that has an empty reply, and would on every later turn.
        messages = [m for m in messages if not isinstance(m.content, str) or m.content.strip()]
        options["cancellation_token"] = options.get("cancellation_token") or calls.token
        try:
            if stream:
                async for result in self._client.create_stream(messages, **options):
                    if isinstance(result, str):
                        yield result
            else:
                result = await self._client.create(messages, **options)
        except Exception as error:
            calls.model_error = error
            raise
        assert isinstance(result, CreateResult)
        calls.run.model_calls.after(result.usage.prompt_tokens, result.usage.completion_tokens)
        yield result


class Workbench:
    """Stands for all of an agent's workbenches, and the server's tools."""

    def __init__(self, benches: list[Any], tools: list[ExternalTool], calls: Calls) -> None:
        self._benches = benches
        self._external = {tool.name: tool for tool in tools}
        self._calls = calls
        self._owners: dict[str, Any] = {}

    async def list_tools(self) -> list[Any]:
        schemas = {
            name: {"name": name, "description": tool.description, "parameters": tool.parameters}
            for name, tool in self._external.items()
        }
        for bench in self._benches:
            for schema in await _schemas(bench):
                schemas[schema["name"]], self._owners[schema["name"]] = schema, bench
        return list(schemas.values())

    async def call_tool(
        self, name: str, arguments: Mapping[str, Any], call_id: str, **_: Any
    ) -> ToolResult:
        verdict = self._calls.run.tool_calls.before(as_call(call_id, name, arguments))
        if isinstance(verdict, str):
            return _result(name, verdict)
        try:
            task = asyncio.ensure_future(self._call(name, verdict.arguments, call_id))
            result: ToolResult = await self._calls.token.link_future(task)
        except (Exception, asyncio.CancelledError) as error:
            # If this raised, even for a cancellation, AutoGen would wait for a result for ever.
            text = "Cancelled." if self._calls.token.is_cancelled() else tool_failure(error)
            return _result(name, text, is_error=True)
        self._calls.run.tool_calls.after(call_id, result.to_text())
        return result

    async def _call(self, name: str, arguments: Mapping[str, Any], call_id: str) -> Any:
        bench = self._owners.get(name)
        if bench is None:
            call = self._external[name].call
            assert call, "a client's tool pauses the turn"
            return _result(name, await call(dict(arguments)))
        if isinstance(bench, StaticWorkbench):
            argument_types = {tool.args_type().__name__ for tool in bench._tools}

            def describe(error: Exception) -> str:
                if isinstance(error, ValidationError) and error.title in argument_types:
                    return str(error)  # quotes only the model, which needs it to try again
                return tool_failure(error)

            bench = copy.copy(bench)  # it may serve other sessions
            vars(bench)["_format_errors"] = describe
        return await bench.call_tool(name, arguments, self._calls.token, call_id)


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
