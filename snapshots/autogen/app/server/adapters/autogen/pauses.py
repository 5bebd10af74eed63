"""Stops an agent that needs the user, and enters it again in the next turn.

An AssistantAgent stops after the model has asked for tools and before any runs. To go on, it is
given that same reply again, and the answers in place of some results.
"""

import copy
import json
import secrets
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import asdict, replace
from typing import Any

from autogen_agentchat.base import Response
from autogen_agentchat.messages import (
    ModelClientStreamingChunkEvent,
    ThoughtEvent,
    ToolCallExecutionEvent,
    ToolCallRequestEvent,
)
from autogen_core import CancellationToken
from autogen_core.models import CreateResult, RequestUsage

from ...core.events import ToolCall
from ..contract import QUESTION
from ..tool_calls import acknowledgement, as_call
from .agents import is_a
from .reasoning import without_reasoning
from .scope import Json, Scope, dump, restore
from .tool_calls import Batch

Stream = AsyncGenerator[Any, None]


async def run_assistant(
    scope: Scope,
    start: Callable[..., Stream],
    agent: Any,
    messages: Sequence[Any],
    cancellation_token: CancellationToken,
) -> Stream:
    place = scope.places[agent]
    resume, place.resume = place.resume, None
    view = copy.copy(agent)  # its options, for this run alone
    view._workbench = [bench := copy.copy(agent._workbench[0])]
    view._handoffs = dict(agent._handoffs)
    said, rounds, replaying = [], 0, resume is not None
    earlier, place.interrupted = place.interrupted, []
    if earlier and earlier[-1] not in view._model_context._messages:
        view._model_context._messages += earlier
    if resume is not None:
        messages, said, rounds = [], restore(resume.get("said", ())), resume.get("rounds", 0)
        _prepare_replay(scope, view, resume)
        for message in said:
            yield message
    pause: Json = {}
    async with aclosing(start(view, messages, cancellation_token)) as stream:
        async for message in stream:
            if isinstance(message, Response):
                message = replace(message, inner_messages=said) if resume else message
            elif is_a(message, ModelClientStreamingChunkEvent):
                pass
            elif message.id in scope.seen:  # a helper's
                said.append(message)
            elif replaying and is_a(message, ThoughtEvent):
                continue
            elif is_a(message, ToolCallRequestEvent):
                pause = {"rounds": rounds, "usage": asdict(message.models_usage)}
                calls = [as_call(c.id, c.name, c.arguments) for c in message.content]
                waiting = [call for call in calls if bench.waits_at(call)]
                if waiting and not replaying:
                    scope.beside += calls if place.in_chat else ()
                    raise scope.wait_for(agent, waiting, pause | {"said": dump(said)})
                was_replay, replaying = replaying, False
                bench.batch = Batch(denied=list(bench.resumed.denied))
                bench.replaying = was_replay
                if was_replay:
                    place.results = bench.batch.results
                    scope.replayed.add(message.id)
                    if bench.resumed.paused:  # it has been passed on before
                        continue
                said.append(message)
            elif is_a(message, ToolCallExecutionEvent):
                if bench.batch.paused:
                    agent.model_context._messages.pop()  # results, with gaps
                    pause |= {"said": dump(said), "batch": asdict(bench.batch)}
                    raise scope.wait_for(agent, [], pause)
                # AutoGen hands off whatever became of the call.
                view._handoffs.update(agent._handoffs)
                for result in message.content:
                    if result.is_error or result.call_id in bench.batch.denied:
                        view._handoffs.pop(result.name, None)
                rounds, bench.resumed = rounds + 1, Batch()
                said.append(message)
            else:
                said.append(message)
            yield message


def _prepare_replay(scope: Scope, view: Any, resume: Json) -> None:
    reply, bench = view._model_context._messages.pop(), view._workbench[0]
    for call in reply.content:
        decision = scope.run.answers.decisions.get(call.id)
        edited = decision.arguments if decision and decision.approved else None
        if edited is not None and call.name in bench.pausing:
            call.arguments = json.dumps(edited, ensure_ascii=False)
    result = CreateResult(
        finish_reason="function_calls",
        content=reply.content,
        thought=reply.thought,
        usage=RequestUsage(**resume["usage"]) if resume else RequestUsage(0, 0),
        cached=True,
    )
    view._model_client = copy.copy(view._model_client)
    view._model_client.replay = result
    view._max_tool_iterations = max(1, view._max_tool_iterations - resume.get("rounds", 0))
    bench.resumed = Batch(**resume.get("batch", {}))
    if resume:  # its context still has what the memories added
        view._memory = None


async def run_user_proxy(
    scope: Scope,
    start: Callable[..., Stream],
    agent: Any,
    messages: Sequence[Any],
    cancellation_token: CancellationToken,
) -> Stream:
    """The client is the user's keyboard."""
    place = scope.places[agent]
    resume, place.resume = place.resume, None

    async def ask(prompt: str, _: object) -> str:
        if resume:
            decision = scope.run.answers.decisions[resume["id"]]
            scope.settled[resume["id"]] = answer = acknowledgement(decision)
            scope.run.reply.result(resume["id"], answer)
            return " ".join(filter(None, (answer, decision.reason)))
        last = messages[-1] if messages else None
        is_unseen = place.is_screened or (scope.is_filtered and getattr(last, "context", None))
        question = _question(scope, last) if last and not is_unseen else prompt
        call = ToolCall(f"call_{secrets.token_hex(12)}", QUESTION, {"value": question})
        scope.questions[call.id] = question
        scope.unworded |= {call.id} if is_unseen else set()
        raise scope.wait_for(agent, [call], {"id": call.id})

    view = copy.copy(agent)
    view.input_func, view._is_async = ask, True
    async with aclosing(start(view, messages, cancellation_token)) as stream:
        async for message in stream:
            if isinstance(message, Response):
                scope.seen.add(message.chat_message.id)  # the user's words are not the reply
            elif resume:
                continue  # the request for input has been passed on before
            yield message


def _question(scope: Scope, last: Any) -> str:
    """A handoff's own text says only that it is one. The question is what was said with it."""
    for earlier in getattr(last, "context", ()):
        thought = getattr(earlier, "thought", None) or earlier.content
        if isinstance(thought, str) and (said := scope.spoken.get(thought)):
            return said
    return without_reasoning(last.to_text())
