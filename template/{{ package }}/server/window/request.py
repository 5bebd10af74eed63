"""One model call's request, which gets smaller or plainer each time that it is refused."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from itertools import compress

from . import history
from .cuts import Cut, Form, View
from .history import Span
from .media import with_media
from .messages import Format, Json, Media, Message, merged, output_limit, with_output_limit
from .window import BYTES_PER_TOKEN, Entry, Window, excess, mark, size_of

MARGIN = 0.9  # sizes only approximate tokens
SHORTEST_RESULT = 128
SHORTEST_OUTPUT, USUAL_OUTPUT = 256, 4096  # in tokens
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
    """Each remedy changes only its cut, and says whether it did. `keep` gives that to the window."""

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
        self._window = window = window.for_helper(len(messages)) if is_helper else window
        ahead, spans = history.split(messages, window)
        self._system = [message for message in ahead if message.role == "system"]
        numbers = {id(turn): number for number, turn in enumerate(window.turns, window.left)}
        self._spans = {numbers[id(span.entry)]: span for span in spans}
        *self._earlier, self._running = self._spans
        self._spans[OPENING] = Span(Entry(mark=0), ahead)  # examples, or an agent's own summary
        self._known = window.cuts.get(self._key) if window.cuts else None
        self._is_held = self._known is not None and window.number <= self._known.until
        self._was_refused = False
        self._banned: list[int] = []
        self._start_over()

    @property
    def call_ids(self) -> set[str]:
        return {call.id for span in self._spans.values() for call in span.blocks("call")}

    @property
    def has_history(self) -> bool:
        """False for most helpers' requests, which hold only their task."""
        return bool(self._earlier) or len(self._window.turns) == 1

    @property
    def has_media(self) -> bool:
        return bool(self._shown_media())

    @property
    def new_files(self) -> list[str]:
        names = self._spans[self._running].entry.media
        return [self._media[name].name for name in names if name in self._media]

    @property
    def follows_guess(self) -> bool:
        """Whether less has helped before, after a refusal that named no cause."""
        return self._known is not None and self._known.is_guess

    @property
    def output_tokens(self) -> int:
        """The limit on the reply, or 0."""
        return self._cut.output_tokens or output_limit(self._body)

    def body(self, alternate: bool) -> Json:
        opening = self._shown(OPENING).messages or self._system
        if self._summary:
            opening = [*opening, Message("user", [self._wire.part(self._summary)])]
        has_moved = self._has_moved()
        earlier = (self._shown(number, has_moved).messages for number in self._earlier)
        past: list[Message] = [*opening, *(message for turn in earlier for message in turn)]
        media = {name: self._media[name] for name in self._shown_media()}
        both = with_media([*past, *self._shown(self._running).messages], media, self._wire)
        messages = history.repaired(both[: len(past)], both[len(past) :], self._wire)
        body = self._wire.write(self._body, merged(messages) if alternate else messages)
        tokens = self._cut.output_tokens
        return with_output_limit(body, tokens) if tokens else body

    def keep(self, tokens: int) -> None:
        """The provider has taken it, and counted so many."""
        window, cut = self._window, self._cut
        cut.tokens, window.tokens = max(cut.tokens, window.tokens, tokens), tokens
        if self._has_moved():
            window.note_cut()
        for number in self._banned:
            self._spans[number].entry.reduce("hidden")
        if cut.turns or cut.files or cut.output_tokens or cut.summary_length is not None:
            if self._was_refused:
                cut.hold(window.number)
            cut.turns = {n: view for n, view in cut.turns.items() if not 0 <= n < window.left}
            cut.warnings, cut.used_in = cut.warnings | self.warnings, window.number
            window.cuts[self._key] = cut
        elif self._known:
            window.cuts.pop(self._key, None)

    def recall(self, is_overflow: bool) -> bool:
        """The first remedy for any refusal: the cut that helped the last time."""
        self._was_refused = True
        if self._is_held or not self._known:
            return False
        self._is_held = True
        self._start_over()
        self._cut.is_guess &= not is_overflow
        return True

    def probe(self, is_overflow: bool) -> Iterator[bool]:
        """When the refusal's words lead nowhere: each kind of cut by itself, the mildest first."""
        shrink, lower = partial(self.shrink, 1), partial(self.lower_output, USUAL_OUTPUT)
        self._was_refused = True
        self._start_over()
        shown = list(compress(self._earlier, self._sizes()))
        half = shown[: (len(shown) + 1) // 2]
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
            self._start_over()
            self._cut.is_guess = True
            changed = first()
            while changed:
                if self._cut not in tried:
                    tried.append(self._cut.model_copy(deep=True))
                    yield True
                changed = further is not None and further()
        self._start_over()

    def lower_output(self, most: float = math.inf) -> bool:
        tokens = int(min(self.output_tokens // 2, most))
        if tokens >= SHORTEST_OUTPUT:
            self._cut.output_tokens = tokens
            self.warnings.add(OUTPUT_CUT)
        return tokens >= SHORTEST_OUTPUT

    def is_mostly_output(self) -> bool:
        """Some servers count the reply's limit against the context."""
        return self.output_tokens * BYTES_PER_TOKEN > self._overhead() + sum(self._sizes())

    def drop_media(self) -> bool:
        """Those that tools have just attached, or else the older half of the earlier turns'."""
        shown, running = self._shown_media(), self._window.turns[-1]
        attached = [name for name in shown if name in running.media and name not in running.files]
        older = [name for name in shown if name not in running.media]
        if names := attached or older[: (len(older) + 1) // 2]:
            self._cut.files.update(names)
            self.warnings.add(FILES_DROPPED)
        return bool(names)

    def shrink(self, share: float) -> bool:
        """After an overflow, of which `share` at most would fit."""
        room = self._measure_room(share)
        if self._cut_results(room, is_known=share < 1):
            self._cut.room = None
            self.warnings.add(RESULT_CUT)
        elif self._drop_turns(room) or self._drop_exchanges() or self._drop_opening():
            self.warnings.add(DROPPED)
        else:
            return False
        return True

    def drop_thoughts(self) -> bool:
        """Those of earlier turns first, since some models need the running turn's."""
        has_moved = self._has_moved()
        if any(self._shown(n, has_moved).blocks(*history.THOUGHTS) for n in self._earlier):
            self._reduce(self._earlier, "no thoughts")
        elif self._shown(self._running).blocks(*history.THOUGHTS):
            self._reduce([*self._earlier, self._running], "no thoughts")
        else:
            return False
        return True

    def drop_suspects(self, for_good: bool, of_prompt: bool = False) -> bool:
        """Where it is not known which turn a filter objects to: the last one, or else all."""
        again = of_prompt and self._window.follows_block  # so the prompt may not be the cause
        shown = list(compress(self._earlier, self._sizes()))
        if (self._window.vetted and not again) or not shown:
            return False
        suspects = shown if BLOCKED in self.warnings else shown[-1:]
        if for_good:
            self._banned += suspects
        else:
            self._reduce(suspects, "hidden")
        self.warnings.add(BLOCKED)
        return True

    def _start_over(self) -> None:
        self._cut = self._given_cut()
        self.warnings = set(self._cut.warnings if self._was_refused else ())
        self._cuts_results = False

    def _given_cut(self) -> Cut:
        if self._known and self._is_held:
            return self._known.model_copy(deep=True)
        return Cut(since=self._window.number)

    @cached_property
    def _key(self) -> str:
        """A cut made for a smaller model, or for one turn's long instructions, binds no other."""
        length = self._length_of_rest + self._spans[OPENING].size + 1000
        return f"{mark(str(self._body.get('model', self._url)))} {int(math.log(length, 1.5))}"

    @cached_property
    def _length_of_rest(self) -> int:
        return len(json.dumps({n: v for n, v in self._body.items() if n not in HISTORY_FIELDS}))

    def _has_moved(self) -> bool:
        """Whether the earlier turns differ from those that their thoughts were written after."""
        before, now = self._known.turns if self._known else {}, self._cut.turns
        return bool(self._banned) or any(before.get(n) != now.get(n) for n in self._earlier)

    def _flatten(self, numbers: list[int]) -> bool:
        if not any(self._shown(number).blocks(*history.LEFT_OUT["text"]) for number in numbers):
            return False
        self._reduce(numbers, "text")
        self.warnings.add(AS_TEXT)
        return True

    def _measure_room(self, share: float) -> int:
        """The size that the turns may have together."""
        fixed = self._overhead()
        room = int(((fixed + sum(self._sizes())) * share - fixed) * MARGIN)
        if self._earlier and not self.has_media:  # whose cost is not known
            self._cut.measure(room, self._running)
        return room

    def _overhead(self) -> int:
        return self._length_of_rest + self._shown(OPENING).size + len(self._summary)

    def _cut_results(self, room: int, is_known: bool) -> bool:
        """The running turn's, once it is known to be too large by itself."""
        results = [size_of([block.text]) for block in self._shown(self._running).blocks("result")]
        if max(results, default=0) <= 2 * SHORTEST_RESULT:
            return False
        *sizes, own = self._sizes()
        if not self._cuts_results and (not any(sizes) or (is_known and own > room)):
            self._cuts_results = True  # the history was not at fault, so it comes back
            self._cut.turns = self._given_cut().turns | {self._running: self._view(self._running)}
            self.warnings.discard(DROPPED)
            sizes = self._sizes()[:-1]
        if not self._cuts_results or sum(results) <= sum(sizes):
            return False
        spare = room - (own - sum(results)) - min(sum(sizes), room // 2)
        limit = min(spare // len(results), max(results)) // 2
        self._view(self._running).result_bytes = max(limit, SHORTEST_RESULT)
        return True

    def _drop_turns(self, room: int) -> bool:
        *sizes, own = self._sizes()
        count = max(1, excess([size for size in sizes if size], room - own))
        return self._hide(list(compress(self._earlier, sizes))[:count])

    def _hide(self, oldest: list[int]) -> bool:
        if oldest:  # and also the earlier ones that this request does not hold
            self._reduce(range(self._window.left, oldest[-1] + 1), "hidden")
            self.warnings.add(DROPPED)
        return bool(oldest)

    def _drop_exchanges(self) -> bool:
        """The older half of those within the running turn."""
        skipped = self._entry(self._running).skipped
        if (left := len(self._spans[self._running].exchanges) - skipped) > 0:
            self._view(self._running).skipped = skipped + (left + 1) // 2
        return left > 0

    def _drop_opening(self) -> bool:
        """Half of the summary while there is one, and then all but the system's messages."""
        if length := len(self._summary):
            self._cut.summary_length = length // 2 if length > SHORTEST_RESULT else 0
        elif self._cut.hides(OPENING) or self._spans[OPENING].messages == self._system:
            return False
        else:
            self._reduce([OPENING], "hidden")
        return True

    def _sizes(self) -> list[int]:
        return [self._shown(number).size for number in (*self._earlier, self._running)]

    @property
    def _summary(self) -> str:
        return self._window.summary[: self._cut.summary_length] if self.has_history else ""

    def _shown_media(self) -> list[str]:
        turns = enumerate(self._window.turns, self._window.left)
        names = (name for n, turn in turns if not self._cut.hides(n) for name in turn.media)
        return [name for name in names if name in self._media and name not in self._cut.files]

    def _shown(self, number: int, has_moved: bool = False) -> Span:
        entry = self._entry(number)
        is_stale = self._wire.binds_thoughts and (entry.after_cut or has_moved)
        return Span(entry, self._spans[number].messages).shown(is_stale, self._result_bytes)

    def _entry(self, number: int) -> Entry:
        """The window's, less what the cut takes."""
        entry = self._spans[number].entry
        if view := View(form="hidden") if number in self._banned else self._cut.turns.get(number):
            form, entry = (
                entry.form,
                entry.model_copy(update=view.model_dump(exclude_defaults=True)),
            )
            entry.reduce(form)
        return entry

    def _view(self, number: int) -> View:
        return self._cut.turns.setdefault(number, View())

    def _reduce(self, numbers: Iterable[int], form: Form) -> None:
        for number in numbers:
            self._view(number).reduce(form)
