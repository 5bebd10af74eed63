"""The server's part in every model call.

An agent's client is wrapped, which tells who asks. The ticket is taken further in, by the client
that makes the request: so a bare client has one too, and the code of a client around it has none.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from contextvars import ContextVar
from dataclasses import dataclass
from importlib import import_module
from typing import Any, TypeVar

from autogen_core.models import ChatCompletionClient, CreateResult

from ...providers.calls import ModelCall, ticket
from ..contract import RUN
from .agents import held, is_openai
from .reasoning import LISTENER, Listener, listen_to_claude
from .scope import Scope

T = TypeVar("T")
Method = Callable[..., Any]


@dataclass
class Request:
    """What an agent asks of its client, which may be the owner's and ask others too."""

    agent: str
    is_helper: bool
    client: Any
    messages: list[Any]
    tools: list[Any]
    listener: Listener
    tickets: int = 0

    def is_passed_on(self, client: Any, given: list[Any]) -> bool:
        """A guard may be shown the messages, but is not handed the agent's tools."""
        marks = (self.tools, self.messages) if client is self.client else (self.tools,)
        return any(value is mark for value in given for mark in marks)

    async def during(self, step: Awaitable[T]) -> T:
        request, listener = REQUEST.set(self), LISTENER.set(self.listener)
        try:
            return await step
        finally:
            REQUEST.reset(request)
            LISTENER.reset(listener)


REQUEST: ContextVar[Request | None] = ContextVar("request", default=None)


class Model:
    """Stands for one agent's client in one turn."""

    def __init__(self, client: Any, scope: Scope, agent: str, is_helper: bool) -> None:
        self._wrapped: Any = client._wrapped if isinstance(client, Model) else client
        self._scope, self._agent, self._is_helper = scope, agent, is_helper
        self.replay: CreateResult | None = None
        """The reply that paused the last turn, which stands in for the next call."""
        listen_to_claude()

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_wrapped"), name)

    async def create(self, messages: Any, **options: Any) -> Any:
        return [result async for result in self._call(messages, options, stream=False)][-1]

    def create_stream(self, messages: Any, **options: Any) -> AsyncIterator[Any]:
        return self._call(messages, options, stream=True)

    async def _call(
        self, messages: Any, options: dict[str, Any], stream: bool
    ) -> AsyncIterator[Any]:
        scope, listener = self._scope, Listener()
        result: Any = self.replay
        if result:
            self.replay = None
            yield result
            return
        if scope.error:
            raise scope.error
        # Some providers refuse a history that has an empty reply, and would on every later turn.
        messages = [m for m in messages if not isinstance(m.content, str) or m.content.strip()]
        options = self._allow_added_tools(options)
        options["cancellation_token"] = options.get("cancellation_token") or scope.token
        options["tools"] = tools = list(options.get("tools", ()))
        is_helper = self._is_helper or bool(scope.run.tool_calls.around())
        request = Request(self._agent, is_helper, self._wrapped, messages, tools, listener)
        try:
            if stream:
                chunks = self._wrapped.create_stream(messages, **options)
                while (chunk := await request.during(anext(chunks, None))) is not None:
                    if not isinstance(chunk, str):
                        result = chunk
                    elif words := listener.words(chunk):
                        yield words
            else:
                result = await request.during(self._wrapped.create(messages, **options))
        except Exception as error:
            scope.cause = error
            raise
        assert isinstance(result, CreateResult)
        if not request.tickets:  # it answered by itself, and could do so for ever
            with scope.run.model_call(self._agent, helper=is_helper or result.cached) as call:
                _count(call, result)
        if thought := result.thought:
            has_calls = not isinstance(result.content, str)
            scope.spoken[thought] = listener.beside_calls(thought) if has_calls else ""
        yield result

    def _allow_added_tools(self, options: dict[str, Any]) -> dict[str, Any]:
        """Given a class for the output, OpenAI's SDK takes only strict tools. Its API takes any."""
        kind, added = options.get("json_output"), {tool.name for tool in self._scope.run.tools}
        offered = {tool["name"] for tool in options.get("tools", ()) if isinstance(tool, dict)}
        if not (isinstance(kind, type) and added & offered and is_openai(self._wrapped)):
            return options
        schema = import_module("openai").pydantic_function_tool(kind)["function"]["parameters"]
        described = {"schema": schema, "name": kind.__name__, "strict": True}
        return _with_argument(
            options | {"json_output": None},
            response_format={"type": "json_schema", "json_schema": described},
        )


def with_ticket(method: Method) -> Method:
    """For a client's `create`."""

    async def create(client: Any, *arguments: Any, **options: Any) -> Any:
        if not (call := _take_ticket(client, arguments, options)):
            return await method(client, *arguments, **options)
        with call:
            _count(call, result := await method(client, *arguments, **options))
        return result

    return create


def streaming_with_ticket(method: Method) -> Method:
    """For a client's `create_stream`."""

    async def stream(client: Any, *arguments: Any, **options: Any) -> AsyncGenerator[Any, None]:
        call = _take_ticket(client, arguments, options)
        # OpenAI reports a stream's usage only if asked, and refuses the option on other calls.
        if (call or ticket()) and is_openai(client):
            is_decided = "stream_options" in client._create_args or "include_usage" in options
            usage = {"include_usage": True}
            options = options if is_decided else _with_argument(options, stream_options=usage)
        pieces = method(client, *arguments, **options)
        async with aclosing(call.stream(pieces) if call else pieces) as pieces:
            async for piece in pieces:
                if call and not isinstance(piece, str):
                    _count(call, piece)
                yield piece

    return stream


def _take_ticket(client: Any, arguments: Any, options: dict[str, Any]) -> ModelCall | None:
    if not (run := RUN.get()):
        return None
    # One that has other clients, such as a cache, leaves it to them. AutoGen's for a provider
    # makes the request, whatever a subclass holds.
    if held(client, ChatCompletionClient) and "_raw_config" not in vars(client):
        return None
    request, around = REQUEST.get(), ticket()
    if request:
        request.tickets += 1
    is_agents = request and request.is_passed_on(client, [*arguments, *options.values()])
    if around and (is_agents or around.step.is_helper):  # one of its methods calls the other
        return None
    if request and is_agents:
        return run.model_call(request.agent, helper=request.is_helper)
    return run.model_call(type(client).__name__, helper=True)


def _count(call: ModelCall, result: CreateResult) -> None:
    call.count(result.usage.prompt_tokens, result.usage.completion_tokens)


def _with_argument(options: dict[str, Any], **more: Any) -> dict[str, Any]:
    return options | {"extra_create_args": more | dict(options.get("extra_create_args", {}))}
