"""The server's part in every model call: a wrapper around each agent's client."""

from collections.abc import AsyncIterator
from importlib import import_module
from typing import Any

from autogen_core.models import CreateResult

from .private import is_openai
from .reasoning import Listener, listen_to_claude
from .turn import Turn


class Model:
    def __init__(self, client: Any, turn: Turn, replay: CreateResult | None = None) -> None:
        self._wrapped: Any = client._wrapped if isinstance(client, Model) else client
        self._turn = turn
        self._replay = replay  # the reply that paused the last turn stands in for the first call
        listen_to_claude()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._wrapped, name)

    async def create(self, messages: Any, **options: Any) -> Any:
        return [result async for result in self._call(messages, options, stream=False)][-1]

    def create_stream(self, messages: Any, **options: Any) -> AsyncIterator[Any]:
        # OpenAI reports a stream's usage only if asked, and refuses the option on other calls.
        if is_openai(self._wrapped) and "stream_options" not in self._wrapped._create_args:
            options = _with_argument(options, stream_options={"include_usage": True})
        return self._call(messages, options, stream=True)

    async def _call(
        self, messages: Any, options: dict[str, Any], stream: bool
    ) -> AsyncIterator[Any]:
        turn, listener = self._turn, Listener()
        result: Any = self._replay
        if result:
            self._replay = None
            yield result
            return
        if turn.error:
            raise turn.error
        turn.run.model_calls.before()
        # Some providers refuse a history that has an empty reply, and would on every later turn.
        messages = [m for m in messages if not isinstance(m.content, str) or m.content.strip()]
        options = self._allow_added_tools(options)
        options["cancellation_token"] = options.get("cancellation_token") or turn.token
        try:
            if stream:
                chunks = self._wrapped.create_stream(messages, **options)
                while (chunk := await listener.during(anext(chunks, None))) is not None:
                    if not isinstance(chunk, str):
                        result = chunk
                    elif words := listener.words(chunk):
                        yield words
            else:
                result = await listener.during(self._wrapped.create(messages, **options))
        except Exception as error:
            turn.cause = error
            raise
        assert isinstance(result, CreateResult)
        turn.run.model_calls.after(result.usage.prompt_tokens, result.usage.completion_tokens)
        if thought := result.thought:
            has_calls = not isinstance(result.content, str)
            turn.spoken[thought] = listener.beside_calls(thought) if has_calls else ""
        yield result

    def _allow_added_tools(self, options: dict[str, Any]) -> dict[str, Any]:
        """Given a class for the output, OpenAI's SDK takes only strict tools. Its API takes any."""
        kind, added = options.get("json_output"), {tool.name for tool in self._turn.run.tools}
        offered = {tool["name"] for tool in options.get("tools", ()) if isinstance(tool, dict)}
        if not (isinstance(kind, type) and added & offered and is_openai(self._wrapped)):
            return options
        schema = import_module("openai").pydantic_function_tool(kind)["function"]["parameters"]
        described = {"schema": schema, "name": kind.__name__, "strict": True}
        return _with_argument(
            options | {"json_output": None},
            response_format={"type": "json_schema", "json_schema": described},
        )


def _with_argument(options: dict[str, Any], **more: Any) -> dict[str, Any]:
    return options | {"extra_create_args": more | dict(options.get("extra_create_args", {}))}
