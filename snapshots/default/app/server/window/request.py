"""One model call's request, as the window and a cut leave it."""

import json
import math
from collections.abc import Mapping
from functools import cached_property

from . import history
from .cuts import Cut
from .history import Span
from .media import with_media
from .messages import Format, Json, Media, Message, merged, output_limit, with_output_limit
from .window import Entry, Window, mark

OPENING = -1  # in place of a turn's number
HISTORY_FIELDS = ("messages", "input", "contents")
DROPPED = "The oldest turns were left out so that the conversation fits the model's context."
FILES_DROPPED = "The model provider refused some files, so the model no longer sees them."
RESULT_CUT = "A tool's result was cut so that it fits the model's context."
AS_TEXT = (
    "The model provider refused this session's history, so the model now sees only the text of "
    "earlier turns. What tools stored is kept."
)
OUTPUT_CUT = "The model provider refused the limit on a reply's tokens, so it got a lower one."
BLOCKED = "The model provider's filter blocked earlier turns, so the model no longer sees them."


class ModelRequest:
    """A `Cutter` changes only its `cut`. `keep` gives that to the window."""

    def __init__(
        self,
        wire: Format,
        body: Json,
        window: Window,
        media: Mapping[str, Media],
        result_bytes: int | None,
        is_helper: bool,
        url: str = "",
    ) -> None:
        messages = wire.read(body)
        self.warnings: set[str] = set()
        self._wire, self._body, self._url = wire, body, url
        self._media, self._result_bytes = media, result_bytes
        self.window = window = window.for_helper(len(messages)) if is_helper else window
        ahead, spans = history.split(messages, window)
        self.system = [message for message in ahead if message.role == "system"]
        numbers = {id(turn): number for number, turn in enumerate(window.turns, window.left)}
        self.spans = {numbers[id(span.entry)]: span for span in spans}
        *self.earlier, self.running = self.spans
        self.spans[OPENING] = Span(Entry(mark=0), ahead)  # examples, or an agent's own summary
        self._known = window.cuts.get(self._key) if window.cuts else None
        self._is_held = self._known is not None and window.number <= self._known.until
        self.was_refused = False
        self.start_over()

    @property
    def call_ids(self) -> set[str]:
        return {call.id for span in self.spans.values() for call in span.blocks("call")}

    @property
    def has_history(self) -> bool:
        """False for most helpers' requests, which hold only their task."""
        return bool(self.earlier) or len(self.window.turns) == 1

    @property
    def has_media(self) -> bool:
        return bool(self.shown_media())

    @property
    def new_files(self) -> list[str]:
        names = self.spans[self.running].entry.media
        return [self._media[name].name for name in names if name in self._media]

    @property
    def follows_guess(self) -> bool:
        """Whether less has helped before, after a refusal that named no cause."""
        return self._known is not None and self._known.is_guess

    @property
    def was_blocked(self) -> bool:
        """Whether less has helped before, after a filter's verdict."""
        return any(BLOCKED in cut.warnings for cut in self.window.cuts.values())

    @property
    def is_suspect(self) -> bool:
        """Whether it may hold what a filter has blocked before."""
        return not self.window.vetted or (self.was_blocked and not self._is_held)

    @property
    def output_tokens(self) -> int:
        """The limit on the reply, or 0."""
        return self.cut.output_tokens or output_limit(self._body)

    def body(self, alternate: bool) -> Json:
        opening = self.shown(OPENING).messages or self.system
        if self.summary:
            opening = [*opening, Message("user", [self._wire.part(self.summary)])]
        has_moved = self.has_moved()
        earlier = (self.shown(number, has_moved).messages for number in self.earlier)
        past: list[Message] = [*opening, *(message for turn in earlier for message in turn)]
        media = {name: self._media[name] for name in self.shown_media()}
        both = with_media([*past, *self.shown(self.running).messages], media, self._wire)
        messages = history.repaired(both[: len(past)], both[len(past) :], self._wire)
        body = self._wire.write(self._body, merged(messages) if alternate else messages)
        tokens = self.cut.output_tokens
        return with_output_limit(body, tokens) if tokens else body

    def keep(self, tokens: int) -> None:
        """The provider has taken it, and counted so many."""
        window, cut = self.window, self.cut
        cut.tokens, window.tokens = max(cut.tokens, window.tokens, tokens), tokens
        if self.has_moved():
            window.note_cut()
        if cut.turns or cut.files or cut.output_tokens or cut.summary_length is not None:
            if self.was_refused:
                cut.hold(window.number)
            cut.turns = {n: view for n, view in cut.turns.items() if not 0 <= n < window.left}
            cut.warnings, cut.used_in = cut.warnings | self.warnings, window.number
            window.cuts[self._key] = cut
        elif self._known:
            window.cuts.pop(self._key, None)

    def recall(self, is_overflow: bool) -> bool:
        """The first remedy for any refusal: the cut that helped the last time."""
        self.was_refused = True
        if self._is_held or not self._known:
            return False
        self._is_held = True
        self.start_over()
        self.cut.is_guess &= not is_overflow
        return True

    def start_over(self) -> None:
        self.cut = self.given_cut()
        self.warnings = set(self.cut.warnings if self.was_refused else ())

    def given_cut(self) -> Cut:
        if self._known and self._is_held:
            return self._known.model_copy(deep=True)
        return Cut(since=self.window.number)

    @cached_property
    def _key(self) -> str:
        """A cut made for a smaller model, or for one turn's long instructions, binds no other."""
        length = self._length_of_rest + self.spans[OPENING].size + 1000
        return f"{mark(str(self._body.get('model', self._url)))} {int(math.log(length, 1.5))}"

    @cached_property
    def _length_of_rest(self) -> int:
        return len(json.dumps({n: v for n, v in self._body.items() if n not in HISTORY_FIELDS}))

    def has_moved(self) -> bool:
        """Whether the earlier turns differ from those that their thoughts were written after."""
        before, now = self._known.turns if self._known else {}, self.cut.turns
        return any(before.get(n) != now.get(n) for n in self.earlier)

    def overhead(self) -> int:
        return self._length_of_rest + self.shown(OPENING).size + len(self.summary)

    def sizes(self) -> list[int]:
        return [self.shown(number).size for number in (*self.earlier, self.running)]

    @property
    def summary(self) -> str:
        return self.window.summary[: self.cut.summary_length] if self.has_history else ""

    def shown_media(self) -> list[str]:
        turns = enumerate(self.window.turns, self.window.left)
        names = (name for n, turn in turns if not self.cut.hides(n) for name in turn.media)
        return [name for name in names if name in self._media and name not in self.cut.files]

    def shown(self, number: int, has_moved: bool = False) -> Span:
        entry = self.entry(number)
        is_stale = self._wire.binds_thoughts and (entry.after_cut or has_moved)
        return Span(entry, self.spans[number].messages).shown(is_stale, self._result_bytes)

    def entry(self, number: int) -> Entry:
        """The window's, less what the cut takes."""
        entry = self.spans[number].entry
        if view := self.cut.turns.get(number):
            form = entry.form
            entry = entry.model_copy(update=view.model_dump(exclude_defaults=True))
            entry.reduce(form)
        return entry
