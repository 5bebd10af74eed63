"""Names what in an agent may change or refuse its reply. Only what is known not to is left out."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from agent_framework import (
    Agent,
    AgentExecutor,
    AgentLoopMiddleware,
    BaseAgent,
    ContextProvider,
    Executor,
    FunctionExecutor,
    MessageInjectionMiddleware,
    ToolApprovalMiddleware,
    WorkflowAgent,
)

from ...core.owner import is_servers
from ..inspection import walk
from . import private
from .executors import executors, is_a
from .filters import is_frameworks, unwrapped

GUARD_OPTIONS = ("guardrail", "moderation", "safety_settings")


def filters_of(root: Any) -> list[str]:
    return [name for agent in walk(root, _helpers) for name in _own(agent, agent is root)]


def middleware_of(agent: Any, middleware: Iterable[Any]) -> list[str]:
    found = [each for each in map(unwrapped, middleware) if not _is_harmless(each)]
    return [f"the middleware {_name(each)} of {_title(agent)}" for each in found]


def is_owners_step(executor: Executor) -> bool:
    calls_owner = isinstance(executor, FunctionExecutor) or is_a(executor, "_CallbackAggregator")
    return calls_owner or not is_frameworks(type(executor))


def reviews(provider: ContextProvider) -> bool:
    """Whether code of the owner's gets the response."""
    return not _is_known(provider.after_run)


def _own(agent: Any, is_root: bool) -> Iterator[str]:
    title = _title(agent)
    if type(agent) not in (Agent, WorkflowAgent):
        yield f"{title}, which is a {type(agent).__name__}"
    for provider in getattr(agent, "context_providers", ()):
        # `before_run` of a helper or a member may refuse the turn when others have spoken.
        is_late = not (is_root or _is_known(provider.before_run))
        if is_late or reviews(provider) or type(provider).__module__.endswith(".security"):
            yield f"the context provider {type(provider).__name__} of {title}"
    if isinstance(agent, WorkflowAgent):
        for executor in executors(agent.workflow):
            if is_owners_step(executor) or not all(map(is_frameworks, _managers(executor))):
                yield f"the step {executor.id} of the workflow"
    elif isinstance(agent, Agent):
        client: Any = agent.client
        if not is_frameworks(type(client)):
            yield f"the client {type(client).__name__} of {title}"
        yield from middleware_of(agent, agent.middleware or ())
        for name in ("chat_middleware", "function_middleware"):
            yield from middleware_of(agent, getattr(client, name, ()))
        yield from (f"the option {name} of {title}" for name in _guards(agent.default_options))


def _helpers(agent: Any) -> list[Any]:
    if isinstance(agent, WorkflowAgent):
        steps = list(executors(agent.workflow))
        holders = [*steps, *(manager for step in steps for manager in _managers(step))]
        members = [step.agent for step in steps if isinstance(step, AgentExecutor)]
        kept = (value for holder in holders for value in vars(holder).values())
        return [*members, *(value for value in kept if isinstance(value, BaseAgent))]
    tools = agent.default_options["tools"] if isinstance(agent, Agent) else ()
    return list(filter(None, map(private.wrapped_agent, tools)))


def _managers(executor: Executor) -> list[Any]:
    return [value for value in vars(executor).values() if is_a(value, "MagenticManagerBase")]


def _is_harmless(middleware: Any) -> bool:
    if type(middleware) is AgentLoopMiddleware:
        return not middleware.return_final_only
    return (
        type(middleware) in (ToolApprovalMiddleware, MessageInjectionMiddleware)
        or is_a(middleware, "_AutoHandoffMiddleware")
        or is_servers(getattr(middleware, "__module__", None))
    )


def _is_known(code: Any) -> bool:
    return is_frameworks(code) or is_servers(getattr(code, "__module__", None))


def _guards(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if value and any(word in name.lower() for word in GUARD_OPTIONS):
            yield name
        elif isinstance(value, Mapping) and name.startswith(("extra_", "additional")):
            yield from _guards(value)


def _name(code: Any) -> str:
    return getattr(code, "__name__", type(code).__name__)


def _title(agent: Any) -> str:
    return f"the agent {agent.name}" if agent.name else "the agent"
