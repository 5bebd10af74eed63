"""Approvals of tools that the provider runs. The answer itself, once sent, starts the call."""

import copy
from collections.abc import Sequence

from agent_framework import Content, Message

from .scope import Scope, tool_call
from .tools import text_of

RAN = "The provider has run this call."
NO_RESULT = "The provider was told to run this call, and gave no result."


def send_once(scope: Scope, messages: Sequence[Message]) -> list[Message]:
    """The messages for a model call, less the approvals that an earlier one has carried."""
    spoke = max((i for i, m in enumerate(messages) if _is_models(m)), default=-1)
    used = set()
    for place, message in enumerate(messages):
        for answer in message.contents:
            asked = answer.function_call
            if answer.type != "function_approval_response" or not (asked and asked.hosted):
                continue
            call = tool_call(asked)
            if not answer.approved:
                if place > spoke and asked.id in scope.wordings:
                    scope.run.reply.result(call.id, scope.wordings[asked.id])
            elif place < spoke or isinstance(scope.run.tool_calls.before(call), str):
                used.add(answer.id)
            elif call.id in scope.run.answers.decisions:
                scope.hosted.append(call)
    kept = (_without(message, used) for message in messages) if used else messages
    return [message for message in kept if message.contents or not used]


def show_results(scope: Scope, contents: list[Content]) -> None:
    """The provider gives such a call a new id, so its result is found by the tool's name."""
    outputs = {c.call_id: c.output for c in contents if c.type == "mcp_server_tool_result"}
    ran = [c for c in contents if c.type == "mcp_server_tool_call" and c.call_id in outputs]
    while scope.hosted:
        call, text = scope.hosted.pop(0), NO_RESULT
        if match := next((each for each in ran if each.tool_name == call.tool), None):
            ran.remove(match)
            # An agent's middleware could not take it back from under this id.
            text = RAN if scope.run.reply.held else text_of(outputs[match.call_id])
        scope.run.tool_calls.after(call.id, text)
        scope.run.reply.result(call.id, text)


def _is_models(message: Message) -> bool:
    return message.role == "assistant" and not all(c.function_call for c in message.contents)


def _without(message: Message, used: set[str | None]) -> Message:
    message = copy.copy(message)
    message.contents = [c for c in message.contents if not (c.function_call and c.id in used)]
    return message
