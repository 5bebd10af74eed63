"""Where code runs: in a turn, elsewhere in the server, or in a thread that the owner started."""

import threading
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from opentelemetry import context as tracing


@dataclass(eq=False)
class Turn:
    """What one turn has of the objects that sessions share. Each is known by its `id`."""

    copies: dict[int, tuple[object, dict[str, Any]]] = field(default_factory=dict)
    """The object is kept with its attributes, so that no other can get its id."""
    own: dict[int, object] = field(default_factory=dict)
    """Those that it made."""
    unfinished: dict[int, object] = field(default_factory=dict)
    """Those of its own that have not run, and may still be getting set up."""
    building: list[Any] | None = None
    """While `build_agent` runs, the agents and teams that it has made."""
    error: Exception | None = None
    """Fails the turn at its next model call, since Strands swallows a tool's exception."""


TURN: ContextVar[Turn | None] = ContextVar("strands_turn", default=None)
_IN_SERVER = ContextVar("strands_in_server", default=False)
_THREAD: ContextVar[object] = ContextVar("strands_thread", default=None)
_TRACED = tracing.create_key("strands_turn")
_IN_SERVER.set(True)  # requests inherit it, and a thread with a context of its own does not


def begin_turn() -> Turn:
    TURN.set(turn := Turn())
    _IN_SERVER.set(True)
    tracing.attach(tracing.set_value(_TRACED, turn))  # which Strands carries into threads
    return turn


def outside_job() -> object:
    """None, unless this thread has none of the server's context. Then the turn that started it,
    or else something that stands for the thread. It may serve other turns too, from a queue."""
    if threading.current_thread() is threading.main_thread():
        _IN_SERVER.set(True)
    if _IN_SERVER.get():
        return None
    if not _THREAD.get():
        _THREAD.set(object())
    return tracing.get_value(_TRACED) or _THREAD.get()
