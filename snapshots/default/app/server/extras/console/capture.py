"""Watches one turn's steps, and gives them as a `Trace`."""

import json
import logging
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from threading import Lock
from typing import Any

from pydantic_core import to_json

from ...core.steps import Response, Step
from ...providers import readable
from ...providers.bursts import joined
from ...providers.masking import HAS_KEY_FIELD, KEY_FIELD, Mask, without_files
from ...sessions.notes import Runs, as_runs, in_runs
from ...turns.values import Feature
from ...window.messages import Media
from ...window.request import HISTORY_FIELDS
from .formats import StoredStep, Trace, in_order
from .sharing import Pool

logger = logging.getLogger(__name__)
MOST_BYTES = 16 * 1024 * 1024
"""Of different text in one turn. Past it, only times and counts are kept."""
LONGEST_REFUSAL = 4000
ABOUT_THE_KEY = (401, 403)
CREDENTIALS = re.compile(r"//[^/]*@")


@contextmanager
def harmless() -> Iterator[None]:
    try:
        yield
    except Exception:
        logger.exception("a turn's steps could not be recorded")


class Capture(Feature):
    """Any thread may use it. It lets go of a step once that has ended, since each request repeats
    the one before. With no `mask` it takes no text."""

    def __init__(self, mask: Mask | None, files: Mapping[str, Media]) -> None:
        self._mask, self._files = mask, files
        self._steps: dict[str, Step | StoredStep] = {}
        self._chunks: list[bytes] = []
        self._numbers: dict[int, int] = {}
        self._given: int | None = None
        self._uncounted: list[StoredStep] = []
        self._size = 0
        self._lock = Lock()

    @property
    def keeps_text(self) -> bool:
        return self._mask is not None

    def before_step(self, step: Step) -> None:
        with self._lock:
            self._steps[step.id] = step

    def answer(self, step: Step) -> None:
        if step.kind == "tool":  # which may change its arguments
            self.after_step(step)

    def after_step(self, step: Step) -> None:
        with self._lock, harmless():
            earlier = self._steps.get(step.id)
            self._steps[step.id] = stored = _outline(step)
            if step.kind == "model" and not (step.replayed or isinstance(earlier, StoredStep)):
                self._uncounted.append(stored)
            if self._mask and self._size <= MOST_BYTES:
                asked = earlier.request if isinstance(earlier, StoredStep) else None
                stored.request = self._request(step, self._mask) if asked is None else asked
                self._add_outcome(step, stored)

    def keep_given(self, given: dict[str, Any]) -> None:
        """What the turn was asked with. From now on, each tool's outcome is kept too."""
        with self._lock, harmless():
            if self._mask:
                self._given = self._number(_dump(self._mask.options(given)))

    def steps(self) -> list[StoredStep]:
        """In the order in which they began. One that has not ended has no `seconds`."""
        with self._lock:
            unended = [step for step in self._steps.values() if isinstance(step, Step)]
        for step in unended:
            self.after_step(step)
        with self._lock:
            return [step for step in self._steps.values() if isinstance(step, StoredStep)]

    def uncounted(self) -> list[StoredStep]:
        """Each model call that this run has made and ended, once."""
        with self._lock:
            calls, self._uncounted = self._uncounted, []
        return calls

    def fill(self, trace: Trace, pool: Pool, prompt: str | None = None) -> None:
        """With the steps, and the chunks that `pool` lacks."""
        steps, mask = self.steps(), self._mask
        if not mask or self._size > MOST_BYTES:
            trace.no_text = "too_large" if mask else "off"
            bare = {"request": None, "reply": None, "outcome": None}
            trace.steps = [
                step.model_copy(update=bare | {"refusals": [(s, None) for s, _ in step.refusals]})
                for step in steps
            ]
            return
        with self._lock:
            said = None if prompt is None else self._number(prompt.encode(errors="replace"))
            chunks = [(key, self._chunks[number]) for key, number in self._numbers.items()]
        places = []
        for key, chunk in chunks:
            if (place := pool.numbers.get(key)) is None:
                place = pool.numbers.get(hash(chunk := mask.text(chunk)))
            if place is None:
                place = pool.count + len(trace.chunks)
                trace.chunks.append(chunk)
            places.append(place)
        trace.shares, trace.prompt = as_runs(pool.turns), None if said is None else places[said]
        trace.given = None if self._given is None else places[self._given]
        trace.steps = [_renumbered(step, places.__getitem__) for step in steps]

    def _request(self, step: Step, mask: Mask) -> dict[str, int | Runs] | None:
        if not isinstance(step.request, dict):
            return None

        def number(name: str, value: Any) -> int:
            data = _dump(value)
            is_option = step.kind == "model" and name not in HISTORY_FIELDS
            if is_option and (KEY_FIELD.fullmatch(name) or HAS_KEY_FIELD.search(data)):
                data = _dump(mask.options(value, name))
            return self._number(data)

        body = without_files(step.request, self._files) if self._files else step.request
        return {
            str(name): in_order(number(name, item) for item in value)
            if isinstance(value, list)
            else number(name, value)
            for name, value in body.items()
        }

    def _add_outcome(self, step: Step, stored: StoredStep) -> None:
        stored.refusals = [
            (status, None if status in ABOUT_THE_KEY else self._text(text[:LONGEST_REFUSAL]))
            for status, text in step.refusals
        ]
        if step.outcome and self._given is not None:
            stored.outcome = self._number(_dump(step.outcome))
        if isinstance(step.reply, Response):
            stored.content_type = step.reply.content_type
            stored.reply = self._number(_in_one_piece(step, step.reply.body))
        elif step.reply is not None:
            stored.reply = self._text(step.reply)

    def _text(self, text: str) -> int:
        return self._number(text.encode(errors="replace"))

    def _number(self, chunk: bytes) -> int:
        number = self._numbers.setdefault(hash(chunk), len(self._chunks))
        if number == len(self._chunks):
            self._chunks.append(chunk)
            self._size += len(chunk)
        return number


def _outline(step: Step) -> StoredStep:
    return StoredStep(
        id=step.id,
        kind=step.kind,
        name=step.name,
        started_at=round(step.started_at, 6),
        seconds=None if step.seconds is None else round(step.seconds, 6),
        parent=step.parent,
        call_id=step.call_id,
        is_helper=step.is_helper,
        replayed=step.replayed,
        model=step.model,
        url=CREDENTIALS.sub("//", step.url),
        wire=step.wire,
        usage=replace(step.usage),
        left_out=step.left_out,
        cuts=list(step.cuts),
        refusals=[(status, None) for status, _ in step.refusals],
    )


def _renumbered(step: StoredStep, place: Callable[[int], int]) -> StoredStep:
    request = step.request and {
        name: place(held) if isinstance(held, int) else in_order(map(place, in_runs(held)))
        for name, held in step.request.items()
    }
    refusals = [(status, None if text is None else place(text)) for status, text in step.refusals]
    reply = None if step.reply is None else place(step.reply)
    outcome = None if step.outcome is None else place(step.outcome)
    changes = {"request": request, "reply": reply, "refusals": refusals, "outcome": outcome}
    return step.model_copy(update=changes)


def _in_one_piece(step: Step, reply: bytes) -> bytes:
    """A frame for each word would take many times the room of the text."""
    wire, framing = readable.format_of(step.url, step.request)
    if not wire.text_path:
        return reply
    return joined(list(framing.split(bytearray(reply), True)), wire.text_path, framing)


def _dump(value: Any) -> bytes:
    try:
        return to_json(value, fallback=str, inf_nan_mode="null")
    except ValueError:  # a lone surrogate, which is sent as this is
        return json.dumps(value, ensure_ascii=False, default=str).encode(errors="replace")
