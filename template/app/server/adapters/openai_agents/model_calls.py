"""Puts each call of a `Model` under a ticket, whether a runner makes it or the owner's own code."""

from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from functools import wraps
from typing import Any

from agents import Model, ModelResponse

from ...providers.calls import ModelCall, ticket
from ..inspection import walk
from .scope import SCOPE

PARAMETERS = (
    "system_instructions",
    "input",
    "model_settings",
    "tools",
    "output_schema",
    "handoffs",
)
_WRAPPERS: set[Callable[..., Any]] = set()


def install() -> None:
    """For the classes that exist, and those to come: the SDK imports some only when needed."""
    kinds: list[Any] = list(walk(Model, type.__subclasses__))
    for kind in kinds[1:]:
        _wrap(kind)
    kinds[0].__init_subclass__ = classmethod(_wrap_new)


def _wrap_new(kind: Any, **options: Any) -> None:
    super(Model, kind).__init_subclass__(**options)
    _wrap(kind)


def _wrap(kind: type) -> None:
    for name, wrapped in (("get_response", _whole), ("stream_response", _streamed)):
        if (own := getattr(kind, name)) not in _WRAPPERS:
            setattr(kind, name, wrapper := wraps(own)(wrapped(own)))
            _WRAPPERS.add(wrapper)


def _whole(own: Callable[..., Any]) -> Callable[..., Any]:
    async def get_response(model: Model, /, *args: Any, **kwargs: Any) -> Any:
        if not (call := _begin(args, kwargs)):
            return await own(model, *args, **kwargs)
        with call:
            response: ModelResponse = await own(model, *args, **kwargs)
            call.count(response.usage.input_tokens, response.usage.output_tokens)
        return response

    return get_response


def _streamed(own: Callable[..., Any]) -> Callable[..., Any]:
    def stream_response(model: Model, /, *args: Any, **kwargs: Any) -> Any:
        events = own(model, *args, **kwargs)
        return _counted(call, events) if (call := _begin(args, kwargs)) else events

    return stream_response


async def _counted(call: ModelCall, events: AsyncIterator[Any]) -> AsyncIterator[Any]:
    async with aclosing(call.stream(events)) as stream:
        async for event in stream:
            if event.type == "response.completed":
                usage = event.response.usage
                call.count(*((usage.input_tokens, usage.output_tokens) if usage else (0, 0)))
            yield event


def _begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> ModelCall | None:
    """None outside a turn, and where one model hands its call on to another, as a fallback does."""
    if not (scope := SCOPE.get()):
        return None
    given = dict(zip(PARAMETERS, args, strict=False)) | kwargs
    if (outer := ticket()) and any(
        given.get(name) is scope.requests.get(outer, {}).get(name, outer)
        for name in ("tools", "handoffs")
    ):
        return None
    agent, is_helper = scope.asker(given.get("system_instructions"), given.get("input"))
    call = scope.run.model_call(agent, helper=is_helper)
    scope.requests[call] = given
    return call
