"""The requests with which an agent pauses at a tool call, and the answers that resume it."""

import json
from collections.abc import Iterable
from typing import Any

from agent_framework import Agent, AgentSession, Content, Message, ToolApprovalMiddleware

from ...core.errors import ApiError
from ...core.events import ToolCall
from ..contract import Outcome
from ..tool_calls import denial, result_text
from .filters import unwrapped
from .patches import QUEUE
from .scope import Scope, tool_call

CHANGED = "Not run: the agent changed the arguments after the approval, and asks again."


def is_about_a_call(request: Any) -> bool:
    kinds = ("function_approval_request", "function_call")
    return isinstance(request, Content) and request.type in kinds


def waiting_call(request: Content) -> ToolCall:
    return tool_call(request.function_call or request)


def take_queued(agent: Agent[Any], session: AgentSession) -> list[Content]:
    """A harness asks for one approval at a time. Our clients get them all at once."""
    queued = []
    for middleware in map(unwrapped, agent.middleware or ()):
        if isinstance(middleware, ToolApprovalMiddleware):
            state = session.state.get(middleware.source_id, {})
            queued += state.pop(QUEUE, [])
    return [Content.from_dict(request) for request in queued]


def paused(scope: Scope, state: Any, requests: Iterable[Content]) -> Outcome:
    """A tool of the owner's that has no function asks the user for its result."""
    calls, questions = [], {}
    for request in requests:
        calls.append(call := waiting_call(request))
        if not request.function_call and call.tool not in scope.run.client_tools:
            questions[call.id] = scope.calls.get(call.id, call).arguments
    return Outcome(state, calls, questions)


def response_to(scope: Scope, request: Content) -> Content:
    answers, call = scope.run.answers, waiting_call(request)
    if request.function_call:
        return request.to_function_approval_response(answers.decisions[call.id].approved)
    if decision := answers.decisions.get(call.id):
        text = result_text(decision.value) if decision.approved else denial(decision)
    else:
        text = answers.results[call.id]
    return Content.from_function_result(call.id, id=request.id, result=text)


def apply_reviews(scope: Scope, session: AgentSession, messages: list[Message]) -> set[str | None]:
    """The framework knows only yes and no, so add the rest. Returns the calls' `Content.id`s."""
    contents = (content for message in messages for content in message.contents)
    calls = [c.function_call for c in contents if c.type == "function_approval_response"]
    for call in filter(None, calls):
        if not (decision := scope.run.answers.decisions.get(call.call_id or "")):
            continue
        if not decision.approved:
            scope.wordings[call.id] = denial(decision)
        elif decision.arguments is not None:
            if call.hosted:
                message = "The provider runs this tool, so its arguments cannot be changed."
                raise ApiError("invalid_request", message)
            _edit([session.state, messages], call.id, json.dumps(decision.arguments))
    return {call.id for call in calls if call}


def _edit(value: Any, occurrence: str | None, arguments: str) -> None:
    """The call is in the history, and in the records that tie an approval to what it was for."""
    if isinstance(value, Message | Content):
        value = vars(value)
    if isinstance(value, dict):
        if value.get("type") == "function_call" and value.get("id") == occurrence:
            value["arguments"] = arguments
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            _edit(item, occurrence, arguments)
