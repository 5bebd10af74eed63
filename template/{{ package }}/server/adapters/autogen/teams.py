"""Stops a team when a member waits for the user, and gives that member the floor again.

The member never replies, so those that work beside it finish and the team's runtime falls idle.
"""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from typing import Any

from autogen_agentchat.base import TaskResult
from autogen_agentchat.conditions import TimeoutTermination
from autogen_agentchat.messages import ModelClientStreamingChunkEvent
from autogen_agentchat.teams._group_chat._events import GroupChatRequestPublish
from autogen_core import MessageContext, TopicId

from ...core.errors import ApiError
from .agents import Node, conditions, is_a, manager_of, members, seat_of
from .rewinding import attempt
from .scope import Paused, Scope, dump, restore

Stream = AsyncGenerator[Any, None]


class Condition:
    """A termination condition has no state to save, so it is shown the same messages again."""

    def __init__(self, condition: Any) -> None:
        self.shown: list[Sequence[Any]] = []
        self._condition = condition

    def __getattr__(self, name: str) -> Any:
        return getattr(self._condition, name)

    async def __call__(self, messages: Sequence[Any]) -> Any:
        self.shown.append(list(messages))
        return await self._condition(messages)


async def run_team(scope: Scope, start: Callable[..., Stream], team: Any, **options: Any) -> Stream:
    place, condition = scope.places[team], Condition(team._termination_condition)
    resume, place.resume = place.resume, None
    stopped: dict[str, int] = {}
    for each in conditions(team):
        if is_a(each, TimeoutTermination) and not team._is_running:
            await each.reset()  # one that was made at module level has been counting since
    said = restore(resume["said"]) if resume else []
    if place.can_pause and not team._is_running:
        manager, reading = await manager_of(team), resume["reading"] if resume else {}
        for member in members(team):
            seat = await seat_of(team, member.name)
            _watch(scope, member, seat, reading.get(member.name), stopped)
        if team._termination_condition is not None:
            manager._termination_condition = condition
            for messages in resume["shown"] if resume else ():
                await condition(restore(messages))
        for name in "_apply_termination_condition", "select_speaker", "update_message_thread":
            _note_failure(scope, manager, name)
        if resume:
            await _give_floor(team, manager, list(reading))
            options["task"] = None
    earlier = {message.id for message in said}
    for message in said:
        yield message
    async with aclosing(start(team, **options)) as stream:
        async for message in stream:
            if isinstance(message, TaskResult):
                if stopped:
                    shown = list(map(dump, condition.shown))
                    pause = {"said": dump(said), "shown": shown, "reading": stopped}
                    raise scope.wait_for(team, [], pause)
                message.messages = said
            elif message.id in earlier:
                continue
            elif not is_a(message, ModelClientStreamingChunkEvent):
                said.append(message)
            yield message


def _note_failure(scope: Scope, manager: Any, name: str) -> None:
    """These methods run the owner's conditions and choosers, which may refuse the turn."""

    async def call(*arguments: Any, **options: Any) -> Any:
        try:
            return await getattr(type(manager), name)(manager, *arguments, **options)
        except ApiError as error:
            scope.cause = error
            raise

    setattr(manager, name, call)


def _watch(
    scope: Scope, member: Node, seat: Any, reading: int | None, stopped: dict[str, int]
) -> None:
    """`reading` is how many of its unread messages it was answering when it stopped."""

    async def on_message(message: Any, ctx: MessageContext) -> Any:
        nonlocal reading
        if not isinstance(message, GroupChatRequestPublish):
            return await type(seat).on_message(seat, message, ctx)
        unread, later = seat._message_buffer, []
        if reading is not None:
            unread[:], later, reading = unread[:reading], unread[reading:], None
        try:
            async with attempt(scope, member):
                await type(seat).on_message(seat, message, ctx)
        except Paused:
            stopped[member.name] = len(unread)
        except Exception as error:
            if type(error) is not RuntimeError:  # which is what a team inside it makes of one
                scope.cause = error
            raise
        unread[len(unread) :] = later
        return None

    seat.on_message = on_message


async def _give_floor(team: Any, manager: Any, names: list[str]) -> None:
    """In place of the start of a task, which would choose a speaker."""
    seats = [await seat_of(team, name) for name in names]

    async def on_message(_: Any, ctx: MessageContext) -> None:
        del manager.on_message
        manager._active_speakers[:] = names
        for seat in seats:
            await manager.publish_message(
                GroupChatRequestPublish(),
                TopicId(seat.id.type, seat.id.key),
                cancellation_token=ctx.cancellation_token,
            )

    manager.on_message = on_message
