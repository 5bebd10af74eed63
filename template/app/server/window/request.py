"""One model call's request, which gets smaller or plainer each time that it is refused."""

import json
from collections.abc import Mapping
from itertools import compress, takewhile

from . import history
from .history import Span
from .media import with_media
from .messages import Format, Json, Media, Message, merged
from .window import Entry, Form, Window, excess, mark, size_of

MARGIN = 0.9  # sizes only approximate tokens
SHORTEST_RESULT = 128
UNUSUAL = 0.1  # of what the model takes
HISTORY_FIELDS = ("messages", "input", "contents")
DROPPED = "The oldest turns were left out so that the conversation fits the model's context."
FILES_DROPPED = "The model provider refused some files, so the model no longer sees them."
RESULT_CUT = "A tool's result was cut so that it fits the model's context."
AS_TEXT = (
    "The model provider refused this session's history, so the model now sees only the text of "
    "earlier turns. What tools stored is kept."
)
BLOCKED = "The model provider's filter blocked earlier turns, so the model no longer sees them."


class ModelRequest:
    """It changes copies of the window's entries. `keep` saves what the provider has accepted."""

    def __init__(
        self,
        wire: Format,
        body: Json,
        window: Window,
        media: Mapping[str, Media],
        result_bytes: int | None,
        is_helper: bool,
    ) -> None:
        messages = wire.read(body)
        self.warnings: set[str] = set()
        self._capacity: int | None = None
        self._wire = wire
        self._body = body
        self._window = window = window.for_helper(len(messages)) if is_helper else window
        self._media = media
        self._result_bytes = result_bytes
        self._without: set[str] = set()
        ahead, self._spans = history.split(messages, window)
        self._originals = [span.entry for span in self._spans]
        self._system = [message for message in ahead if message.role == "system"]
        # Such as examples, or an agent's own summary.
        self._opening = Span(Entry(mark=0), ahead)
        self._cuts_results = False
        self._summary_length: int | None = None
        self._is_crowded = False
        """Whether it overflows for an overhead that the session's other turns do not have."""
        running = window.turns[-1]
        if running.overhead is None and self.has_history:
            running.overhead = self._overhead()
        if running.displaced:
            self._is_crowded = True
            self._drop(self._spans[:-1][: running.displaced])

    @property
    def call_ids(self) -> set[str]:
        return {call.id for span in (self._opening, *self._spans) for call in span.blocks("call")}

    @property
    def has_history(self) -> bool:
        """False for most helpers' requests, which hold only their task."""
        return len(self._spans) > 1 or len(self._window.turns) == 1

    @property
    def new_files(self) -> list[str]:
        return [self._media[name].name for name in self._originals[-1].media if name in self._media]

    def body(self, alternate: bool) -> Json:
        opening = self._shown(self._opening).messages or self._system
        if self._summary:
            opening = [*opening, Message("user", [self._wire.part(self._summary)])]
        *earlier, running = (self._shown(span).messages for span in self._spans)
        past: list[Message] = [*opening, *(message for turn in earlier for message in turn)]
        media = {name: self._media[name] for name in self._shown_media(self._window.turns)}
        both = with_media([*past, *running], media, self._wire)
        messages = history.repaired(both[: len(past)], both[len(past) :], self._wire)
        return self._wire.write(self._body, merged(messages) if alternate else messages)

    def keep(self, url: str = "") -> None:
        """`url` names the model where the body does not."""
        window, model = self._window, mark(str(self._body.get("model", url)))
        if self._capacity is not None:
            window.capacity, window.measured_on = {window.model: self._capacity}, model
        elif window.measured_on != model:
            window.capacity = {}
        kept = list(zip(self._originals, self._spans, strict=True))
        if self._is_crowded:
            hidden = takewhile(lambda span: span.entry.form == "hidden", self._spans[:-1])
            self._originals[-1].displaced, kept = len(list(hidden)), kept[-1:]
        else:
            window.summary = window.summary[: self._summary_length]
        for original, span in kept:
            if (changed := span.entry) is not original:
                original.reduce(changed.form)
                original.skipped, original.after_cut = changed.skipped, changed.after_cut
                original.result_bytes = changed.result_bytes
        if DROPPED in self.warnings and len(kept) > 1:
            # Also those that this request did not hold.
            for turn in takewhile(lambda turn: turn is not self._originals[0], window.turns):
                turn.reduce("hidden")
        for turn in self._window.turns if self._without else ():
            turn.media = {name: n for name, n in turn.media.items() if name not in self._without}

    def drop_media(self) -> bool:
        """Those that tools have just attached, or else the older half of the earlier turns'."""
        running = self._window.turns[-1]
        if attached := running.media.keys() - {*running.files} - self._without:
            self._without |= attached
            self.warnings.add(FILES_DROPPED)
            return True
        shown = self._shown_media(self._window.turns[:-1])
        shown = [name for name in shown if name not in self._window.turns[-1].media]
        if shown:
            self._without |= set(shown[: (len(shown) + 1) // 2])
            self.warnings.add(FILES_DROPPED)
        return bool(shown)

    def shrink(self, share: float) -> bool:
        """After an overflow, of which `share` at most would fit. False if nothing can go."""
        room = self._measure_room(share)
        if self._cut_results(room, is_known=share < 1):
            self.warnings.add(RESULT_CUT)
        elif self._drop_turns(room) or self._drop_exchanges() or self._drop_opening():
            self.warnings.add(DROPPED)
        else:
            return False
        return True

    def drop_thoughts(self) -> bool:
        """Those of earlier turns first, since some models need the running turn's."""
        for spans in self._spans[:-1], self._spans:
            if any(self._shown(span).blocks(*history.THOUGHTS) for span in spans):
                self._reduce(spans, "no thoughts")
                return True
        return False

    def flatten(self) -> bool:
        """The last resort, for a history that is refused with no reason that we know."""
        earlier = self._spans[:-1]
        if not any(self._shown(span).blocks(*history.LEFT_OUT["text"]) for span in earlier):
            return False
        self._reduce(earlier, "text")
        self.warnings.add(AS_TEXT)
        return True

    def drop_suspects(self, of_prompt: bool = False) -> bool:
        """Where it is not known which turn a filter objects to: the last one, or else all."""
        again = of_prompt and self._window.follows_block  # so the prompt may not be the cause
        shown = [span for span in self._spans[:-1] if span.entry.form != "hidden"]
        if (self._window.vetted and not again) or not shown:
            return False
        self._reduce(shown if BLOCKED in self.warnings else shown[-1:], "hidden")
        self.warnings.add(BLOCKED)
        return True

    def _measure_room(self, share: float) -> int:
        """The size that the turns may have together."""
        fixed = self._overhead()
        capacity = int((fixed + sum(self._sizes())) * share * MARGIN)
        if len(self._spans) > 1 and not self._shown_media(self._window.turns):  # of unknown cost
            self._capacity = min(capacity, self._capacity or capacity)
        self._is_crowded |= fixed - self._window.usual_overhead > capacity * UNUSUAL
        return capacity - fixed

    def _overhead(self) -> int:
        rest = {name: value for name, value in self._body.items() if name not in HISTORY_FIELDS}
        return len(json.dumps(rest)) + self._shown(self._opening).size + len(self._summary)

    def _cut_results(self, room: int, is_known: bool) -> bool:
        """The running turn's, once it is known to be too large by itself."""
        *earlier, running = self._spans
        results = [size_of([block.text]) for block in self._shown(running).blocks("result")]
        if max(results, default=0) <= 2 * SHORTEST_RESULT:
            return False
        *sizes, own = self._sizes()
        if not self._cuts_results and (not any(sizes) or (is_known and own > room)):
            self._cuts_results = True  # the history was not at fault, so it comes back
            for original, span in zip(self._originals, earlier, strict=False):
                span.entry = original
            self.warnings.discard(DROPPED)
            sizes = self._sizes()[:-1]
        if not self._cuts_results or sum(results) <= sum(sizes):
            return False
        spare = room - (own - sum(results)) - min(sum(sizes), room // 2)
        limit = min(spare // len(results), max(results)) // 2
        self._change(running, result_bytes=max(limit, SHORTEST_RESULT))
        return True

    def _drop_turns(self, room: int) -> bool:
        *sizes, own = self._sizes()
        if not (shown := list(compress(self._spans, sizes))):
            return False
        count = max(1, excess([size for size in sizes if size], room - own))
        self._drop(shown[:count])
        return True

    def _drop(self, oldest: list[Span]) -> None:
        self._reduce(oldest, "hidden")
        for span in self._spans[:-1]:
            self._change(span, after_cut=True)

    def _drop_exchanges(self) -> bool:
        """The older half of those within the running turn."""
        running = self._spans[-1]
        if (left := len(running.exchanges) - running.entry.skipped) > 0:
            self._change(running, skipped=running.entry.skipped + (left + 1) // 2)
        return left > 0

    def _drop_opening(self) -> bool:
        """Half of the summary while there is one, and then all but the system's messages."""
        if length := len(self._summary):
            self._summary_length = length // 2 if length > SHORTEST_RESULT else 0
        elif self._opening.entry.form == "hidden" or self._opening.messages == self._system:
            return False
        else:
            self._opening.entry.reduce("hidden")
        return True

    def _sizes(self) -> list[int]:
        return [self._shown(span).size for span in self._spans]

    @property
    def _summary(self) -> str:
        return self._window.summary[: self._summary_length] if self.has_history else ""

    def _shown_media(self, turns: list[Entry]) -> list[str]:
        names = (name for turn in turns for name in turn.media)
        return [name for name in names if name in self._media and name not in self._without]

    def _shown(self, span: Span) -> Span:
        return span.shown(self._wire.binds_thoughts, self._result_bytes)

    def _reduce(self, spans: list[Span], form: Form) -> None:
        for span in spans:
            self._change(span).reduce(form)

    def _change(self, span: Span, **fields: object) -> Entry:
        span.entry = span.entry.model_copy(update=fields)
        return span.entry
