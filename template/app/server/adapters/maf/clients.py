"""Sees every model call and tool call of a turn.

The framework has no middleware for all clients, and a helper's client may be known only to a
tool's body or be made there. So the two layers that every client inherits are wrapped, once.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial, wraps
from typing import Any

from agent_framework import (
    BaseChatClient,
    ChatMiddlewareLayer,
    ChatResponse,
    FunctionInvocationLayer,
    Message,
    ResponseStream,
)

from .gates import ONCE, Gate
from .limits import lift_rounds
from .model_calls import ticketed
from .sharing import check_session
from .speech import Speech
from .stage import AGENT, STAGE, Stage
from .tools import StandIn, names_of


@cache
def watch_clients() -> None:
    layers = {
        FunctionInvocationLayer: _gated,
        ChatMiddlewareLayer: _shown,
        BaseChatClient: ticketed,
    }
    for layer, wrap in layers.items():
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


def _shown(get_response: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(get_response)
    def shown(client: Any, messages: Sequence[Message], **kwargs: Any) -> Any:
        if not (stage := STAGE.get()):
            return get_response(client, messages, **kwargs)
        given = kwargs.get("client_kwargs") or {}
        speech = stage.served.get(given.get("session")) if AGENT in given else None
        for message in reversed(messages):
            if message.role != "tool":
                break
            for content in message.contents:
                (stage.show_result if speech else stage.reword)(content)
        response = get_response(client, messages, **kwargs)
        if speech and isinstance(response, ResponseStream):
            tools = (kwargs.get("options") or {}).get("tools")
            response.with_result_hook(partial(_show_calls, stage, speech, tools))
        return response

    return shown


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
