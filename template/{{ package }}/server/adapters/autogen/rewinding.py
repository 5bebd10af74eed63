"""An agent's own code cannot be entered where it stopped, so after a pause it starts again.

Its state goes back to that start. The agents inside it do not: those that had finished give
their messages again without running, and the one that waited goes on.
"""

import asyncio
import copy
import hashlib
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any

from autogen_agentchat.agents import AssistantAgent, CodeExecutorAgent
from autogen_agentchat.base import Response, TaskResult
from autogen_agentchat.messages import BaseMessage, ModelClientStreamingChunkEvent, ThoughtEvent
from autogen_agentchat.teams import BaseGroupChat

from .. import inspection
from .agents import Node, context_of, has_own_state, is_a, wrapped
from .scope import IN_FUNCTION, Paused, Place, Scope, dump


@asynccontextmanager
async def attempt(scope: Scope, root: Node) -> AsyncIterator[None]:
    """Around one run of the agent on top, of a team's member or of a helper."""
    places = {node: scope.places[node] for node in inspection.walk(root, _wrapped)}
    states, contexts = {}, []
    for node, place in places.items():
        place.finished, place.yielded = [], []
        if has_own_state(node):
            states[node] = {"own": copy.deepcopy(await node.save_state())}
        if (context := context_of(node)) and not is_a(node, AssistantAgent, CodeExecutorAgent):
            contexts.append((context, list(context._messages)))
    try:
        yield
    except Paused:
        while others := [run for place in places.values() for run in place.runs]:
            await asyncio.wait(others)
        for node, place in places.items():
            place.rewound = states.get(node, {}) | {"finished": list(map(dump, place.finished))}
            place.rewound |= {"yielded": place.yielded} if place.yielded else {}
        for context, messages in contexts:
            context._messages = messages
        raise


async def once(
    scope: Scope, node: Node, run: AsyncGenerator[Any, None]
) -> AsyncGenerator[Any, None]:
    """The run's messages, unless it had finished before a pause."""
    place, ended = scope.places[node], asyncio.get_running_loop().create_future()
    if place.repeat and not IN_FUNCTION.get():
        run = _again(node, place.repeat.pop(0))
    place.runs.add(ended)

    def end() -> None:
        if ended in place.runs:
            place.runs.remove(ended)
            ended.set_result(None)

    try:
        async with aclosing(run):
            async for item in run:
                if place.is_screened and is_a(item, ThoughtEvent):
                    scope.asides[item.id] = item, item.content
                if isinstance(item, Response | TaskResult):
                    if not IN_FUNCTION.get():
                        place.finished.append(_messages(item))
                    end()  # callers stop reading here
                yield item
    finally:
        end()


async def with_earlier_ids(
    place: Place, run: AsyncGenerator[Any, None]
) -> AsyncGenerator[Any, None]:
    """Code that starts again makes its messages again. With their first ids they show once."""
    async with aclosing(run):
        async for item in run:
            if is_a(item, BaseMessage) and not is_a(item, ModelClientStreamingChunkEvent):
                digest = hashlib.sha256(ascii((item.source, item.to_text())).encode()).hexdigest()
                if earlier := next((e for e in place.yielded_before if e[0] == digest), None):
                    place.yielded_before.remove(earlier)
                    item = item.model_copy(update={"id": earlier[1]})
                place.yielded.append([digest, item.id])
            yield item


async def _again(node: Node, messages: list[Any]) -> AsyncGenerator[Any, None]:
    is_team = is_a(node, BaseGroupChat)
    for message in messages if is_team else messages[:-1]:
        yield message
    if is_team:
        yield TaskResult(messages=messages)
    else:
        yield Response(chat_message=messages[-1], inner_messages=messages[:-1])


def _messages(ending: Response | TaskResult) -> list[Any]:
    if isinstance(ending, TaskResult):
        return list(ending.messages)
    return [*(ending.inner_messages or ()), ending.chat_message]


def _wrapped(node: Node) -> list[Node]:
    return list(wrapped(node).values())
