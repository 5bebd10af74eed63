"""Keeps users apart in the memories and model contexts that start-up cannot see."""

from typing import Any

from autogen_core.memory import ListMemory

from ...core.context import current_turn
from ...core.memory import NO_MEMORY
from . import shared_memory
from .agents import in_all_sessions, is_a
from .turn import Turn


def claim(turn: Turn, memory: Any, bridge: Any, writes: bool = False) -> None:
    """A ListMemory that outlives the turn is not copied, since the owner's tools hold it."""
    if not is_a(memory, ListMemory):
        return
    if "of_a_turn" in vars(memory) and not in_all_sessions(memory):
        keep_to_one_user(turn, memory, writes)
    elif not in_all_sessions(memory):
        if bridge:
            bridge.keep_for_each_user(memory)
        else:
            vars(shared_memory(memory))["is_read_only"] = True
    if writes and "is_read_only" in vars(memory):
        raise turn.refuse(
            f"All users would share what is written to the ListMemory {memory.name}. {NO_MEMORY}\n"
            "If they are meant to, wrap it in shared_memory()."
        )


def keep_to_one_user(turn: Turn, holder: object, writes: bool) -> None:
    user = current_turn().user
    if vars(holder).get("written_by", user) != user:
        raise turn.refuse(
            f"One {type(holder).__name__} is used for several users, who would see each other's "
            "messages. Create it together with the agent that has it."
        )
    if writes:
        vars(holder)["written_by"] = user
