"""Puts each call of a `Model` under a ticket, whether a runner makes it or the owner's own code."""

from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from functools import wraps
from typing import Any

from agents import Model, ModelResponse
from agents.run import CallModelData, ModelInputData
from openai.resources.responses import AsyncResponses

from ...providers.calls import ModelCall, ticket
from ..inspection import walk
from .patches import MODEL_PARAMETERS
from .scope import SCOPE
from .team import Team

_WRAPPERS: set[Callable[..., Any]] = set()


def install() -> None:
    """For the classes that exist, and those to come: the SDK imports some only when needed."""
    kinds: list[Any] = list(walk(Model, type.__subclasses__))
    for kind in kinds[1:]:
        _wrap(kind)
    kinds[0].__init_subclass__ = classmethod(_wrap_new)
    _wrap_method(AsyncResponses, "compact", _whole)  # for a session that compacts itself


def edit_input(team: Team, data: CallModelData[Any]) -> ModelInputData:
    scope, instructions = SCOPE.get(), data.model_data.instructions
    if scope and scope.run.instructions and team.speaks(data.agent):
        instructions = scope.run.instructed(instructions)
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


def _wrap_new(kind: Any, /, **options: Any) -> None:
    super(Model, kind).__init_subclass__(**options)
    _wrap(kind)


def _wrap(kind: type) -> None:
    _wrap_method(kind, "get_response", _whole)
    _wrap_method(kind, "stream_response", _streamed)


def _wrap_method(kind: type, name: str, wrapped: Callable[[Any], Any]) -> None:
    if (own := getattr(kind, name)) not in _WRAPPERS:
        setattr(kind, name, wrapper := wraps(own)(wrapped(own)))
        _WRAPPERS.add(wrapper)


def _whole(own: Callable[..., Any]) -> Callable[..., Any]:
    async def get_response(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not (call := _begin(args, kwargs)):
            return await own(model, *args, **kwargs)
        with call:
            response: ModelResponse = await own(model, *args, **kwargs)
            call.count(response.usage.input_tokens, response.usage.output_tokens)
        return response

    return get_response


def _streamed(own: Callable[..., Any]) -> Callable[..., Any]:
    def stream_response(model: Any, /, *args: Any, **kwargs: Any) -> Any:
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
    given = dict(zip(MODEL_PARAMETERS.split()[1:], args, strict=False)) | kwargs
    if (outer := ticket()) and any(
        given.get(name) is scope.requests.get(outer, {}).get(name, outer)
        for name in ("tools", "handoffs")
    ):
        return None
    agent, is_helper = scope.asker(given.get("system_instructions"), given.get("input"))
    call = scope.run.model_call(agent, helper=is_helper)
    scope.requests[call] = given
    return call
