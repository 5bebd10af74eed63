"""The ways in which a refused request gets smaller or plainer."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import compress
from typing import TypeVar

from . import history
from .cuts import Form, View
from .request import (
    AS_TEXT,
    BLOCKED,
    DROPPED,
    FILES_DROPPED,
    OPENING,
    OUTPUT_CUT,
    RESULT_CUT,
    ModelRequest,
)
from .window import BYTES_PER_TOKEN, excess, size_of

T = TypeVar("T")
MARGIN = 0.9  # sizes only approximate tokens
SHORTEST_RESULT = 128
SHORTEST_OUTPUT, USUAL_OUTPUT = 256, 4096  # in tokens


class Cutter:
    """Each way changes only the request's cut, and says whether it did."""

    def __init__(self, request: ModelRequest) -> None:
        self._request = request
        self._cuts_results = False

    def probe(self, is_overflow: bool) -> Iterator[bool]:
        """When the refusal's words lead nowhere: each kind of cut by itself, the mildest first."""
        request = self._request
        shrink, lower = partial(self.shrink, 1), partial(self.lower_output, USUAL_OUTPUT)
        request.was_refused = True
        self._begin_again()
        shown = list(compress(request.earlier, request.sizes()))
        half = _older_half(shown)
        # What to do once, and what to do then for as long as it changes anything.
        trials: list[tuple[Callable[[], bool], Callable[[], bool] | None]] = [
            (partial(self._flatten, half), None),
            (self.drop_media, self.drop_media),
            (partial(self._hide, half), None),
            (partial(self._flatten, shown), None),
            (shrink, shrink),
            (lower, shrink),
        ]
        tried = []
        for first, further in trials[-1:] if is_overflow else trials:
            self._begin_again()
            request.cut.is_guess = True
            changed = first()
            while changed:
                if request.cut not in tried:
                    tried.append(request.cut.model_copy(deep=True))
                    yield True
                changed = further is not None and further()
        self._begin_again()

    def lower_output(self, most: float = math.inf) -> bool:
        request = self._request
        tokens = int(min(request.output_tokens // 2, most))
        if tokens >= SHORTEST_OUTPUT:
            request.cut.output_tokens = tokens
            request.warnings.add(OUTPUT_CUT)
        return tokens >= SHORTEST_OUTPUT

    def is_mostly_output(self) -> bool:
        """Some servers count the reply's limit against the context."""
        request = self._request
        return request.output_tokens * BYTES_PER_TOKEN > request.overhead() + sum(request.sizes())

    def drop_media(self) -> bool:
        """Those that tools have just attached, or else the older half of the earlier turns'."""
        request = self._request
        shown, running = request.shown_media(), request.window.turns[-1]
        attached = [name for name in shown if name in running.media and name not in running.files]
        older = [name for name in shown if name not in running.media]
        if names := attached or _older_half(older):
            request.cut.files.update(names)
            request.warnings.add(FILES_DROPPED)
        return bool(names)

    def shrink(self, share: float) -> bool:
        """After an overflow, of which `share` at most would fit."""
        request = self._request
        room = self._measure_room(share)
        if self._cut_results(room, is_known=share < 1):
            request.cut.room = None
            request.warnings.add(RESULT_CUT)
        elif self._drop_turns(room) or self._drop_exchanges() or self._drop_opening():
            request.warnings.add(DROPPED)
        else:
            return False
        return True

    def drop_thoughts(self) -> bool:
        """Those of earlier turns first, since some models need the running turn's."""
        request = self._request
        has_moved = request.has_moved()
        if any(request.shown(n, has_moved).blocks(*history.THOUGHTS) for n in request.earlier):
            self._reduce(request.earlier, "no thoughts")
        elif request.shown(request.running).blocks(*history.THOUGHTS):
            self._reduce([*request.earlier, request.running], "no thoughts")
        else:
            return False
        return True

    def drop_suspects(self, of_prompt: bool) -> bool:
        """Where it is not known which turn a filter objects to: the last one, or else all."""
        request = self._request
        is_again = request.window.follows_block or request.was_blocked  # so not this prompt's fault
        shown = list(compress(request.earlier, request.sizes()))
        if not (shown and (request.is_suspect or (of_prompt and is_again))):
            return False
        # If that has not lasted, the verdict may be on their size.
        first = _older_half(shown) if request.was_blocked else shown[-1:]
        self._reduce(shown if BLOCKED in request.warnings else first, "hidden")
        request.warnings.add(BLOCKED)
        return True

    def _flatten(self, numbers: list[int]) -> bool:
        spans = map(self._request.shown, numbers)
        if not any(span.blocks(*history.LEFT_OUT["text"]) for span in spans):
            return False
        self._reduce(numbers, "text")
        self._request.warnings.add(AS_TEXT)
        return True

    def _measure_room(self, share: float) -> int:
        """The size that the turns may have together."""
        request = self._request
        fixed = request.overhead()
        room = int(((fixed + sum(request.sizes())) * share - fixed) * MARGIN)
        if request.earlier and not request.has_media:  # whose cost is not known
            request.cut.measure(room, request.running)
        return room

    def _cut_results(self, room: int, is_known: bool) -> bool:
        """The running turn's, once it is known to be too large by itself."""
        request = self._request
        blocks = request.shown(request.running).blocks("result")
        results = [size_of([block.text]) for block in blocks]
        if max(results, default=0) <= 2 * SHORTEST_RESULT:
            return False
        *sizes, own = request.sizes()
        if not self._cuts_results and (not any(sizes) or (is_known and own > room)):
            self._cuts_results = True  # the history was not at fault, so it comes back
            view = self._view(request.running)
            request.cut.turns = request.given_cut().turns | {request.running: view}
            request.warnings.discard(DROPPED)
            sizes = request.sizes()[:-1]
        if not self._cuts_results or sum(results) <= sum(sizes):
            return False
        spare = room - (own - sum(results)) - min(sum(sizes), room // 2)
        limit = min(spare // len(results), max(results)) // 2
        self._view(request.running).result_bytes = max(limit, SHORTEST_RESULT)
        return True

    def _drop_turns(self, room: int) -> bool:
        *sizes, own = self._request.sizes()
        count = max(1, excess([size for size in sizes if size], room - own))
        return self._hide(list(compress(self._request.earlier, sizes))[:count])

    def _hide(self, oldest: list[int]) -> bool:
        if oldest:  # and also the earlier ones that this request does not hold
            self._reduce(range(self._request.window.left, oldest[-1] + 1), "hidden")
            self._request.warnings.add(DROPPED)
        return bool(oldest)

    def _drop_exchanges(self) -> bool:
        """The older half of those within the running turn."""
        request = self._request
        skipped = request.entry(request.running).skipped
        if (left := len(request.spans[request.running].exchanges) - skipped) > 0:
            self._view(request.running).skipped = skipped + (left + 1) // 2
        return left > 0

    def _drop_opening(self) -> bool:
        """Half of the summary while there is one, and then all but the system's messages."""
        request = self._request
        if length := len(request.summary):
            request.cut.summary_length = length // 2 if length > SHORTEST_RESULT else 0
        elif request.cut.hides(OPENING) or request.spans[OPENING].messages == request.system:
            return False
        else:
            self._reduce([OPENING], "hidden")
        return True

    def _view(self, number: int) -> View:
        return self._request.cut.turns.setdefault(number, View())

    def _reduce(self, numbers: Iterable[int], form: Form) -> None:
        for number in numbers:
            self._view(number).reduce(form)

    def _begin_again(self) -> None:
        self._request.start_over()
        self._cuts_results = False


def _older_half(items: list[T]) -> list[T]:
    return items[: (len(items) + 1) // 2]
