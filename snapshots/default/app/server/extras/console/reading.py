"""A turn's steps as an operator sees them: as they were sent, and in a form that is easy to read."""

import asyncio
import base64
import logging
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from pydantic_core import from_json

from ...core.errors import ApiError
from ...core.events import Usage
from ...providers import readable
from ...providers.prices import cost_usd
from ...sessions.notes import in_runs
from ...sessions.transcript import iso_time
from ...sessions.views import Session
from ...window.messages import Json
from . import parts
from .expiry import Lifetime
from .formats import SAVED, StoredStep, Trace

logger = logging.getLogger(__name__)


async def of_turn(
    session: Session,
    lifetime: Lifetime,
    turn: int,
    attempt: int | None = None,
    only: slice = slice(None),
) -> Json:
    """The last attempt at the turn, unless one is named. Steps outside `only` have no text."""
    failed = (await parts.failures(session)).items()
    attempts: dict[int | None, Trace] = {number: it for number, it in failed if it.turn == turn}
    is_saved = 1 <= turn <= session.head.turn and not session.head.is_erased(turn)
    if is_saved and (saved := await parts.traces(session, SAVED, [turn])):
        attempts[None] = saved[turn]
    shown: Json = {"user": session.key.user, "session_id": session.key.session_id, "turn": turn}
    shown["attempts"] = [_attempt(*each) for each in attempts.items()]
    if attempt is None and not is_saved:
        attempt = next(reversed(attempts), 0)
    if attempt is None and attempt not in attempts:
        return shown | {"steps": [], "no_text": "expired"}
    if not (trace := attempts.get(attempt)):
        raise ApiError("not_found", "This session has no record of that turn or attempt.")
    chunks = await _chunks(session, lifetime, trace)
    shown |= _attempt(attempt, trace) | {
        "no_text": trace.no_text or ("expired" if chunks is None else None)
    }
    if chunks and trace.prompt is not None:
        shown["prompt"] = _text(chunks[trace.prompt])
    return shown | await asyncio.to_thread(_steps, trace.steps, chunks, only)


async def in_full(session: Session, lifetime: Lifetime, turn: int) -> Json | None:
    """A saved turn's steps with their outcomes, and what it was `given`. None without their text."""
    trace = (await parts.traces(session, SAVED, [turn])).get(turn)
    if not trace or (chunks := await _chunks(session, lifetime, trace)) is None:
        return None
    shown = await asyncio.to_thread(_steps, trace.steps, chunks, slice(None))
    for step, outline in zip(trace.steps, shown["steps"], strict=True):
        outline["outcome"] = None if step.outcome is None else _value(chunks[step.outcome])
    return shown | {"given": {} if trace.given is None else _value(chunks[trace.given])}


async def failed_attempts(session: Session) -> list[Json]:
    return [_attempt(*each) for each in (await parts.failures(session)).items()]


async def _chunks(session: Session, lifetime: Lifetime, trace: Trace) -> list[bytes] | None:
    if trace.no_text or lifetime.is_over(trace.ended_at):
        return None
    shared = await parts.traces(session, SAVED, line := in_runs(trace.shares))
    if len(shared) < len(line):
        return None
    return [chunk for each in (*shared.values(), trace) for chunk in each.chunks]


def _attempt(number: int | None, trace: Trace) -> Json:
    """Only one that failed has a number. Its id would not do: a resumed turn keeps that."""
    return {
        "turn": trace.turn,
        "attempt": number,
        "started_at": iso_time(trace.started_at),
        "seconds": (trace.ended_at - trace.started_at) / 1e6,
        "error": trace.error,
    }


def _steps(steps: list[StoredStep], chunks: list[bytes] | None, only: slice) -> Json:
    shown, usage = [_outline(step) for step in steps], Usage()
    if chunks is not None:
        for step, outline in zip(steps[only], shown[only], strict=True):
            outline |= _with_text(step, chunks)
    for step in steps:
        usage.add(step.usage)
    costs = [each["cost_usd"] for each in shown if any(each.get("usage", {}).values())]
    cost = sum(costs) if costs and None not in costs else None
    return {"usage": vars(usage), "cost_usd": cost, "steps": shown}


def _outline(step: StoredStep) -> Json:
    shown = step.model_dump(include={"id", "kind", "name", "seconds", "replayed"})
    shown |= {"parent": step.parent or None, "started_at": iso_time(round(step.started_at * 1e6))}
    if step.kind == "tool":
        return shown | {"call_id": step.call_id, "arguments": None, "result": None}
    shown |= step.model_dump(include={"is_helper", "model", "url", "wire", "usage"})
    shown["left_out"] = {"turns": step.left_out, "cuts": step.cuts}
    shown["refusals"] = [{"status": status, "message": None} for status, _ in step.refusals]
    return shown | {"cost_usd": cost_usd(step), "request": None, "reply": None, "readable": None}


def _with_text(step: StoredStep, chunks: Sequence[bytes]) -> Json:
    request = step.request and {
        name: _value(chunks[held])
        if isinstance(held, int)
        else [_value(chunks[number]) for number in in_runs(held)]
        for name, held in step.request.items()
    }
    reply = None if step.reply is None else chunks[step.reply]
    if step.kind == "tool":
        return {"arguments": request, "result": None if reply is None else _text(reply)}
    refusals = [
        {"status": status, "message": None if number is None else _text(chunks[number])}
        for status, number in step.refusals
    ]
    shown: Json = {"request": request, "refusals": refusals}
    if reply is not None:
        shown["reply"] = {"content_type": step.content_type} | _body(reply)
    try:
        return shown | {"readable": request and _readable(step, deepcopy(request), reply)}
    except Exception:  # the raw form is still of use
        logger.warning("a step could not be put in a readable form", exc_info=True)
        return shown


def _readable(step: StoredStep, request: Json, reply: bytes | None) -> Json:
    wire, framing = readable.format_of(step.url, request)
    events = readable.events(framing, reply or b"")
    return {
        "messages": readable.messages(wire, request),
        "tools": readable.tools(request),
        "reply": readable.reply(wire, events) if events else None,
    }


def _body(data: bytes) -> Json:
    """Bedrock's streams are binary."""
    if b"\0" in data:
        return {"base64": base64.b64encode(data).decode()}
    return {"body": _text(data)}


def _value(chunk: bytes) -> Any:
    try:
        return from_json(chunk, allow_inf_nan=False)
    except ValueError:  # a mask has broken it
        return _text(chunk)


def _text(chunk: bytes) -> str:
    return chunk.decode(errors="replace")
