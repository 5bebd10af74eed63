"""Gives every call of a LangChain model its ticket.

Callbacks run around a call, the owner's among them. So the ticket goes on the four methods that
a model class writes to reach its provider.
"""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import closing
from contextvars import ContextVar, copy_context
from functools import cache, wraps
from typing import Any

from langchain_core.language_models import BaseChatModel, BaseLanguageModel, BaseLLM
from langchain_core.messages import HumanMessage
from langchain_core.runnables import ensure_config
from langgraph.pregel import Pregel

from ...core.events import Prompt
from ...providers.calls import ModelCall, ticket
from ..inspection import walk
from . import history, private
from .scope import ENTERED, SCOPE, Scope
from .state import path_of

Method = Callable[..., Any]
ASKED: ContextVar[tuple[object, list[Any]]] = ContextVar("langgraph_asked")
"""The `create_agent` graph, by its builder, that is sending these messages past its middleware."""
_covered: set[Method] = set()


@cache
def install() -> None:
    """On the classes that exist, and on those that a tool imports later."""
    base: Any = BaseLanguageModel
    base.__pydantic_init_subclass__ = classmethod(_cover)
    for kind in walk(base, type.__subclasses__):
        _cover(kind)


def _cover(kind: Any, /, **_: Any) -> None:
    for name, wrapper in WRAPPERS.items():
        method = getattr(kind, name, None)
        # LangChain tells whether a model streams by whether it still has the default.
        defaults = (None, getattr(BaseChatModel, name), getattr(BaseLLM, name))
        if method not in defaults and method not in _covered:
            _covered.add(covered := wraps(method)(wrapper(method)))
            setattr(kind, name, covered)


def _generate(method: Method) -> Method:
    def generate(model: Any, *given: Any, **options: Any) -> Any:
        if not (call := _ticket(model, given, options)):
            return method(model, *given, **options)
        with call:
            call.count(*_usage(result := method(model, *given, **options)))
        return result

    return generate


def _agenerate(method: Method) -> Method:
    async def generate(model: Any, *given: Any, **options: Any) -> Any:
        if not (call := _ticket(model, given, options)):
            return await method(model, *given, **options)
        with call:
            call.count(*_usage(result := await method(model, *given, **options)))
        return result

    return generate


def _stream(method: Method) -> Method:
    def stream(model: Any, *given: Any, **options: Any) -> Iterator[Any]:
        if not (call := _ticket(model, given, options)):
            yield from method(model, *given, **options)
            return
        context, seen = copy_context(), []  # whoever takes the pieces must not have the ticket
        context.run(call.open)
        with closing(call):
            pieces = iter(context.run(method, model, *given, **options))
            while (piece := context.run(next, pieces, None)) is not None:
                seen.append(piece)
                yield piece
            call.count(*_tokens(seen))

    return stream


def _astream(method: Method) -> Method:
    async def counted(call: ModelCall, pieces: Any) -> AsyncIterator[Any]:
        seen = []
        async for piece in pieces:
            seen.append(piece)
            yield piece
        call.count(*_tokens(seen))

    async def stream(model: Any, *given: Any, **options: Any) -> AsyncIterator[Any]:
        call, pieces = _ticket(model, given, options), method(model, *given, **options)
        async for piece in call.stream(counted(call, pieces)) if call else pieces:
            yield piece

    return stream


WRAPPERS = {f.__name__: f for f in (_generate, _agenerate, _stream, _astream)}


def _usage(result: Any) -> tuple[int, int]:
    said = (result.llm_output or {}).get("token_usage")  # all that a model of plain text has
    if isinstance(said, dict) and "prompt_tokens" in said:
        return said["prompt_tokens"], said.get("completion_tokens", 0)
    return _tokens(result.generations[:1])


def _tokens(pieces: list[Any]) -> tuple[int, int]:
    messages = (getattr(piece, "message", None) for piece in pieces)
    used = [each for message in messages if (each := getattr(message, "usage_metadata", None))]
    return sum(u["input_tokens"] for u in used), sum(u["output_tokens"] for u in used)


def _ticket(model: Any, given: tuple[Any, ...], options: dict[str, Any]) -> ModelCall | None:
    """None outside a turn, or where one of these methods has called another."""
    if not (scope := SCOPE.get()) or ticket():
        return None
    config = ensure_config()
    path = path_of(config["configurable"].get("checkpoint_ns", ""))
    messages = given[0] if given else options.get("messages", ())
    holds = isinstance(model, BaseChatModel) and _holds_conversation(scope, path, model, messages)
    # Of the tasks that `Send` starts in one node, each has a number.
    numbers = (n for n in config["metadata"].get("langgraph_path", ()) if type(n) is int)
    return scope.run.model_call("#".join([path, *map(str, numbers)]), helper=not holds)


def _holds_conversation(scope: Scope, path: str, model: Any, messages: list[Any]) -> bool:
    nodes = path.split("|")
    *above, graph = (scope.started.get("|".join(nodes[:depth])) for depth in range(len(nodes)))
    if ENTERED.get() or not graph or any(each and private.model_step(each) for each in above):
        return False  # in a tool, or in an agent's hook
    if private.model_step(graph):
        builder, sent = ASKED.get((None, []))
        last = [getattr(message, "id", None) for message in sent[-1:]]
        if builder is not graph.builder or last != [message.id for message in messages[-1:]]:
            return False  # middleware asks, or a callback, or an agent with a thread of its own
        outer = (each and each.nodes.get(name) for each, name in zip(above, nodes, strict=False))
        if all(node and isinstance(node.bound, Pregel) for node in outer):
            return True
    # The owner's code may be asking a router or a judge. If that is the project's own model and is
    # given the prompt, what does not fit it does not fit the conversation either.
    names = (each.removeprefix("models/") for each in vars(model).values() if type(each) is str)
    prompt = scope.run.input.text if isinstance(scope.run.input, Prompt) else None
    return scope.run.model_calls.window.model in names and any(
        history.is_prompt(m) or (isinstance(m, HumanMessage) and m.text == prompt) for m in messages
    )
