"""Wraps the methods that run AutoGen's agents, teams and clients. Outside a turn nothing changes.

They are wrapped on the classes, since a tool's code may run an agent that nothing else leads to.
"""

import inspect
import sys
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from functools import cache, wraps
from typing import Any

from autogen_agentchat.agents import (
    AssistantAgent,
    BaseChatAgent,
    CodeExecutorAgent,
    SocietyOfMindAgent,
    UserProxyAgent,
)
from autogen_agentchat.teams import BaseGroupChat
from autogen_core.memory import ListMemory
from autogen_core.model_context import ChatCompletionContext
from autogen_core.models import ChatCompletionClient
from autogen_core.tools import BaseTool, FunctionTool

from ...core.patches import verify
from .. import inspection
from ..threads import follow_work
from ..tool_errors import tool_failure
from .agents import context_of, is_custom, is_gated
from .model_calls import streaming_with_ticket, with_ticket
from .patches import MCP, OPTIONAL
from .pauses import run_assistant, run_user_proxy
from .rewinding import once, with_earlier_ids
from .scope import APPROVED
from .sharing import claim, keep_to_one_user, outside_turn
from .teams import run_team
from .turn_agents import AGENTS

Method = Callable[..., Any]


@cache
def install() -> None:
    follow_work()
    _wrap(BaseChatAgent, "__init__", _noting)
    _wrap(BaseChatAgent, "run", _on_own_copy)
    _wrap(BaseChatAgent, "run_stream", _streaming)
    _wrap(AssistantAgent, "on_messages_stream", _streaming, run_assistant)
    _wrap(AssistantAgent, "load_state on_reset", _on_own_copy, True)
    _wrap(UserProxyAgent, "on_messages_stream", _streaming, run_user_proxy)
    _wrap(CodeExecutorAgent, "on_messages_stream", _streaming, _run_as_it_is)
    _wrap(BaseGroupChat, "__init__", _noting)
    _wrap(BaseGroupChat, "run_stream", _streaming, run_team)
    _wrap(BaseGroupChat, "save_state", _on_own_copy)
    _wrap(BaseGroupChat, "load_state reset", _on_own_copy, True)
    _wrap(ListMemory, "__init__", _dating)
    _wrap(ListMemory, "add clear", _claiming, True)
    _wrap(ListMemory, "query update_context", _claiming, False)
    _wrap(BaseTool, "run_json", _gating)
    _wrap(FunctionTool, "run", _gating)
    _wrap_agents(_subclasses(BaseChatAgent))
    for kind in _subclasses(ChatCompletionClient)[1:]:
        _wrap_client(kind)
    ChatCompletionClient.__init_subclass__ = classmethod(_on_new_client_class)  # type: ignore[assignment]
    for kind in _subclasses(ChatCompletionContext):
        _wrap(kind, "add_message load_state", _on_own_context, True)
        _wrap(kind, "get_messages save_state clear", _on_own_context, False)
    for kind in list[Any]((AssistantAgent, CodeExecutorAgent, SocietyOfMindAgent)):
        kind.model_context = property(_signed_context)


def install_optional() -> None:
    """After each `build_agent`, which may be the first to import these modules."""
    for module in OPTIONAL.keys() & sys.modules.keys():
        _install_for(module)


@cache
def _install_for(module: str) -> None:
    verify("autogen-ext", OPTIONAL[module])
    if module == MCP:
        _wrap(sys.modules[module].McpWorkbench, "_format_errors", _hiding)


def _wrap(kind: type, names: str, wrapper: Callable[..., Method], *options: Any) -> None:
    """Each method that the class itself defines, once."""
    for name in names.split():
        if inspect.isfunction(method := vars(kind).get(name)) and "is_hooked" not in vars(method):
            hooked = wraps(method)(wrapper(method, *options))
            vars(hooked)["is_hooked"] = True
            setattr(kind, name, hooked)


def _subclasses(kind: Any) -> list[Any]:
    return list(inspection.walk(kind, type.__subclasses__))


def _wrap_agents(kinds: Iterable[type]) -> None:
    for kind in kinds:
        if BaseChatAgent in kind.__mro__[1:]:
            _wrap(kind, "on_messages on_reset save_state load_state", _on_own_copy)
            if inspect.isasyncgenfunction(vars(kind).get("on_messages_stream")):
                _wrap(kind, "on_messages_stream", _streaming)


def _wrap_client(kind: type) -> None:
    """Only a first implementation. An override, which may ask a guard, calls that."""
    for name, wrapper in ("create", with_ticket), ("create_stream", streaming_with_ticket):
        bases = (base for base in kind.__mro__[1:] if base is not ChatCompletionClient)
        if not any(name in vars(base) for base in bases):
            _wrap(kind, name, wrapper)


def _on_new_client_class(kind: Any, /, **options: Any) -> None:
    super(ChatCompletionClient, kind).__init_subclass__(**options)
    _wrap_client(kind)


def _noting(method: Method) -> Method:
    def construct(node: Any, *arguments: Any, **options: Any) -> None:
        method(node, *arguments, **options)
        if not type(node).__module__.startswith("autogen_agentchat."):
            _wrap_agents(type(node).__mro__)  # the class may be newer than the server
        if agents := AGENTS.get():
            agents.copies.made[id(node)] = node

    return construct


def _dating(method: Method) -> Method:
    def construct(memory: Any, *arguments: Any, **options: Any) -> None:
        method(memory, *arguments, **options)
        if AGENTS.get():
            memory.of_a_turn = True

    return construct


def _claiming(method: Method, writes: bool) -> Method:
    async def call(memory: Any, *arguments: Any, **options: Any) -> Any:
        if agents := AGENTS.get():
            claim(agents.scope, memory, agents.bridge, writes)
        return await method(memory, *arguments, **options)

    return call


def _gating(method: Method) -> Method:
    async def call(tool: Any, *arguments: Any, **options: Any) -> Any:
        is_approved = APPROVED.get() is True or APPROVED.get() is tool
        if (agents := AGENTS.get()) and not is_approved and is_gated(tool):
            raise agents.scope.refuse(
                f"The tool {tool.name} needs approval, which the server can ask for only if it is "
                "in the `tools` of an AssistantAgent, or in its StaticWorkbench."
            )
        token = APPROVED.set(is_approved and tool)  # and no other that its code runs
        try:
            return await method(tool, *arguments, **options)
        finally:
            APPROVED.reset(token)

    return call


def _hiding(method: Method) -> Method:
    return lambda bench, error: tool_failure(error) if AGENTS.get() else method(bench, error)


def _signed_context(agent: Any) -> Any:
    """The turn's copy of an agent takes an `await` to load, so the context's methods find it."""
    if not (agents := AGENTS.get()):
        agent = outside_turn(agent)
    if not (agents and (agent in agents.scope.places or id(agent) in agents.copies.made)):
        vars(agent._model_context)["of_agent"] = agent
    return agent._model_context


def _on_own_context(method: Method, writes: bool) -> Method:
    async def call(context: Any, *arguments: Any, **options: Any) -> Any:
        if agents := AGENTS.get():
            if (agent := vars(context).get("of_agent")) and agent not in agents.scope.places:
                context = context_of(await agents.find(agent))
            keep_to_one_user(agents.scope, context, writes)
        return await method(context, *arguments, **options)

    return call


def _on_own_copy(method: Method, erases: bool = False) -> Method:
    async def call(node: Any, *arguments: Any, **options: Any) -> Any:
        if agents := AGENTS.get():
            place = agents.scope.places[node := await agents.find(node)]
            if erases and (place.resume is not None or place.repeat):
                return None  # code that starts again after a pause has done this before
        else:
            node = outside_turn(node)
        return await method(node, *arguments, **options)

    return call


def _run_as_it_is(_: object, start: Method, *arguments: Any, **options: Any) -> Any:
    return start(*arguments, **options)


def _streaming(method: Method, run: Method | None = None) -> Method:
    async def stream(node: Any, *arguments: Any, **options: Any) -> AsyncGenerator[Any, None]:
        if agents := AGENTS.get():
            node = await agents.find(node)
        else:
            node = outside_turn(node)
        if agents and run:
            items = once(agents.scope, node, run(agents.scope, method, node, *arguments, **options))
        else:
            items = method(node, *arguments, **options)
            if agents and is_custom(node) and _is_outermost(method, node):
                items = with_earlier_ids(agents.scope.places[node], items)
        async with aclosing(items):
            async for item in items:
                yield item

    return stream


def _is_outermost(method: Method, node: Any) -> bool:
    return getattr(type(node).on_messages_stream, "__wrapped__", None) is method
