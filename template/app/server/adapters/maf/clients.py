"""Sees every model call and tool call of a turn.

The framework has no middleware for all clients, and a helper's client may be known only to a
tool's body or be made there. So the two layers that every client inherits are wrapped, once.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial, wraps
from typing import Any

from agent_framework import (
    ChatContext,
    ChatMiddleware,
    ChatMiddlewareLayer,
    ChatResponse,
    FunctionInvocationLayer,
    Message,
    ResponseStream,
)

from . import hosted
from .gates import ONCE, Gate
from .limits import lift_rounds
from .reasoning import replayable
from .sharing import check_session
from .speech import Speech, texts
from .stage import STAGE, Next, Stage
from .tools import StandIn, names_of

OUTPUT_LIMIT = 8192
SHORT_BY_DEFAULT = ("agent_framework_anthropic", "agent_framework_bedrock")
"""The packages whose clients stop a reply at 1,024 tokens unless they are given a limit."""


@cache
def watch_clients() -> None:
    for layer, wrap in ((FunctionInvocationLayer, _gated), (ChatMiddlewareLayer, _metered)):
        patched: Any = layer
        patched.get_response = wrap(patched.get_response)


def _gated(get_response: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(get_response)
    def gated(client: Any, *args: Any, **kwargs: Any) -> Any:
        if not any(isinstance(each, Gate) for each in client.function_middleware):
            detailed = client.function_invocation_configuration.get("include_detailed_errors")
            client.function_middleware.insert(0, Gate(bool(detailed)))
        if stage := STAGE.get():
            lift_rounds(client)
            check_session(stage, (kwargs.get("client_kwargs") or {}).get("session"))
            kwargs["middleware"] = [*(kwargs.get("middleware") or ()), ONCE]
        return get_response(client, *args, **kwargs)

    return gated


def _metered(get_response: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(get_response)
    def metered(client: Any, messages: Sequence[Message], **kwargs: Any) -> Any:
        if not (stage := STAGE.get()):
            return get_response(client, messages, **kwargs)
        given = kwargs.pop("client_kwargs", None) or {}
        speech = stage.served.get(given.get("session"))
        for message in reversed(messages):
            if message.role != "tool":
                break
            for content in message.contents:
                (stage.show_result if speech else stage.reword)(content)
        given = {**given, "middleware": [*given.get("middleware", ()), METER]}
        response = get_response(client, messages, client_kwargs=given, **kwargs)
        if speech and isinstance(response, ResponseStream):
            tools = (kwargs.get("options") or {}).get("tools")
            response.with_result_hook(partial(_show_calls, stage, speech, tools))
        return response

    return metered


def _show_calls(
    stage: Stage, speech: Speech, tools: list[Any] | None, response: ChatResponse[Any]
) -> None:
    """Calls stream in pieces. Here they are whole, past the owner's filters, and have not run."""
    calls = [c for m in response.messages for c in m.contents if c.type == "function_call"]
    for call in calls:
        speech.pause()
        stage.show_call(call)
    if tools and len(calls) > 1:  # beside a call that pauses, an unknown one would pause too
        tools += map(StandIn, {call.name or "" for call in calls} - names_of(tools))


class Meter(ChatMiddleware):
    """The last before the model."""

    async def process(self, context: ChatContext, call_next: Next) -> None:
        stage = STAGE.get()
        assert stage
        model_calls = stage.run.model_calls

        def note(response: ChatResponse[Any]) -> None:
            hosted.show_results(stage, [c for m in response.messages for c in m.contents])
            if options.get("response_format"):
                stage.written.update(texts(response.messages))
            usage = response.usage_details or {}
            model_calls.after(
                usage.get("input_token_count") or 0, usage.get("output_token_count") or 0
            )

        context.options = options = dict(context.options or {})
        if options.get("tools"):
            options["tools"] = _offered(options["tools"])
        bases = type(context.client).__mro__
        is_short = any(base.__module__.startswith(SHORT_BY_DEFAULT) for base in bases)
        if is_short and not options.get("max_tokens"):
            options["max_tokens"] = OUTPUT_LIMIT
        context.messages = replayable(context.messages, {base.__name__ for base in bases})
        model_calls.before()
        if context.session in stage.served:
            context.messages = hosted.send_once(stage, context.messages)
        await call_next()
        if isinstance(context.result, ResponseStream):
            context.result.with_result_hook(note)
        elif context.result:
            note(context.result)


METER = Meter()


def _offered(tools: Any) -> Any:
    if not isinstance(tools, list):
        return tools
    return [tool for tool in tools if not isinstance(tool, StandIn)]
