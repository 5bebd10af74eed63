"""What the adapter relies on in the framework, beyond its public interface."""

import inspect
from importlib.util import find_spec
from pkgutil import resolve_name
from types import SimpleNamespace
from typing import Any

from ...core.patches import Called, Patch, Private

PACKAGE = "agent-framework-core"
ENCODING = "agent_framework._workflows._checkpoint_encoding"
TEAMS = "agent_framework_orchestrations"
PAUSE, BUDGET = "tool_approval", "_function_invocation_budget_state"
"""Keys of a session's state, where the framework keeps its place in a paused run."""
QUEUE = "queued_approval_requests"
"""In the state of a harness's approval middleware."""


def _agent(*_: Any) -> Any:
    return resolve_name("agent_framework:Agent")(SimpleNamespace(), name="sample")


def _tool_closure(_: Any) -> object:
    return SimpleNamespace(**inspect.getclosurevars(_agent().as_tool().func).nonlocals)


def _added_message(session_context: Any) -> object:
    context = session_context(input_messages=[])
    context.extend_messages("sample", [resolve_name("agent_framework:Message")("user", ["text"])])
    return SimpleNamespace(**context.get_messages()[0].additional_properties)


def _state_keys(module: Any) -> object:
    keys = (value for name, value in vars(module).items() if name.endswith("_STATE_KEY"))
    return SimpleNamespace(**dict.fromkeys(keys))


def _workflow() -> Any:
    return resolve_name("agent_framework:WorkflowBuilder")(start_executor=_agent()).build()


def _group_chat(kind: Any) -> object:
    registry = resolve_name(f"{TEAMS}._base_group_chat_orchestrator:ParticipantRegistry")
    return kind("sample", registry([]), str)


RELIED_ON: list[Private | Called] = [
    Patch("agent_framework:BaseChatClient.get_response", "self messages client_kwargs"),
    Patch(
        "agent_framework:ChatMiddlewareLayer.get_response", "self messages options client_kwargs"
    ),
    Patch(
        "agent_framework:FunctionInvocationLayer.get_response",
        "self messages middleware client_kwargs",
    ),
    Patch("agent_framework:Agent.run", "self messages session"),
    Patch("agent_framework:Workflow.run", "self message"),
    Patch("agent_framework:WorkflowAgent.run", "self messages session"),
    Called("agent_framework:BaseChatClient._inner_get_response", "self messages stream options"),
    Called("agent_framework._middleware:categorize_middleware", ""),
    Called(
        "agent_framework._middleware:AgentMiddlewarePipeline.execute", "self context final_handler"
    ),
    Called(f"{ENCODING}:encode_checkpoint_value", "value"),
    Called(f"{ENCODING}:decode_checkpoint_value", "value allowed_types"),
    Private("agent_framework:FunctionTool", "_wrapped_agent", lambda _: _agent().as_tool()),
    Private("agent_framework:Agent.as_tool", "propagate_session", _tool_closure),
    Private("agent_framework:SessionContext", "_attribution", _added_message),
    Private("agent_framework:Workflow", "_max_iterations", lambda _: _workflow()._runner),
    Private("agent_framework:WorkflowAgent", "_workflow", lambda _: _workflow().as_agent()),
    Private("agent_framework:AgentLoopMiddleware", "max_iterations", lambda kind: kind(bool)),
    Private("agent_framework:FunctionalWorkflow", "graph_signature_hash", lambda k: k(_agent)),
    Private("agent_framework:ResponseStream", "_transform_hooks", lambda kind: kind(None)),
    Private("agent_framework:ToolApprovalState", QUEUE, lambda kind: kind()),
    Private("agent_framework._tools", f"{PAUSE} {BUDGET}", _state_keys),
    Private(
        "agent_framework._tools",
        "_FunctionArgumentValidationError _FunctionArgumentsChangedAfterApproval",
    ),
]
# A project need not have these packages, so their classes are matched by name.
if find_spec("agent_framework_openai"):
    RELIED_ON += [
        Private("agent_framework_openai", "OpenAIChatClient RawOpenAIChatCompletionClient")
    ]
if find_spec(TEAMS):
    RELIED_ON += [
        Private(
            TEAMS,
            "AgentRequestInfoResponse BaseGroupChatOrchestrator HandoffAgentUserRequest "
            "MagenticManagerBase MagenticOrchestrator MagenticPlanReviewRequest "
            "MagenticPlanReviewResponse",
        ),
        Private(f"{TEAMS}._concurrent", "_CallbackAggregator"),
        Private(f"{TEAMS}._handoff", "_AutoHandoffMiddleware"),
        Private(f"{TEAMS}:GroupChatOrchestrator", "_termination_condition", _group_chat),
        Private(
            f"{TEAMS}:HandoffAgentExecutor",
            "_termination_condition",
            lambda kind: kind(_agent(), []),
        ),
    ]
