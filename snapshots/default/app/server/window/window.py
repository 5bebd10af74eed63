"""Which of a session's turns the model sees, and in what form. It is saved with each snapshot."""

import json
import math
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Self, TypeVar

from pydantic import BaseModel, Field

from ..core.events import Recorded, Text, TextMessage, ToolCall
from ..core.files import LABEL
from ..core.settings import Settings
from .cuts import HOLD, PATIENCE, Cut, View

T = TypeVar("T")
BYTES_PER_TOKEN = 3  # fewer than in English prose, so that a budget errs on the safe side
MESSAGE_BYTES = 16  # what a message costs beside its text
MEDIA_BYTES = 4500  # about what an image costs
# In one request, as base64. A provider that takes less says so, and the oldest files give way.
MAX_MEDIA, MAX_MEDIA_BYTES = 20, 18_000_000
LIGHTER = 0.7  # as many bytes with this share of the tokens are text of another kind
AFTER_CUT = 0.6
"""The share of a budget that a cut leaves, so that the prefix then holds for some turns."""


class Entry(View):
    """A prompt and all that followed it, pauses included."""

    mark: int
    """Finds its prompt among a request's messages."""
    size: int = 0
    reasoning: dict[str, str] = Field(default_factory=dict)
    """What the provider wants back with a reply, by its first call's id or its text's `mark`."""
    files: list[str] = Field(default_factory=list)
    """The ids of those sent with its prompt."""
    media: dict[str, int] = Field(default_factory=dict)
    """By id, the size of each of its images and PDFs that the model still gets."""
    after_cut: bool = False
    """Earlier turns have gone since its thoughts were written."""

    @classmethod
    def of(cls, prompt: str) -> Self:
        return cls(mark=mark(prompt), size=size_of([prompt]))


class Window(BaseModel):
    turns: list[Entry] = Field(default_factory=list)
    """Those that the framework's state holds, oldest first. The last is the running one."""
    left: int = 0
    """How many turns have left it."""
    summary: str = ""
    """Of the first `summarised` turns, for the model to read ahead of the rest."""
    summarised: int = 0
    cuts: dict[str, Cut] = Field(default_factory=dict)
    """By the kind of request that was refused: its model, and about how long the rest of it was."""
    long_unseen: int = 0
    """The least that `unseen` has been, since a turn whose number PATIENCE divides."""
    tokens: int = 0
    """Of the last request, by the provider's count."""
    call_ids: set[str] = Field(default_factory=set)
    """Those taken in the running turn. Some frameworks leave them out of their requests."""
    vetted: bool = True
    """False while the turns may hold what a provider's filter blocked."""

    model: str = Field(default="", exclude=True)
    follows_block: bool = Field(default=False, exclude=True)
    """A filter refused the turn before this one."""
    is_from_client: bool = Field(default=False, exclude=True)
    """The client sent these turns, so no session may be there to note that they failed."""
    follows_failure: bool = Field(default=False, exclude=True)
    follows_throttling: bool = Field(default=False, exclude=True)
    """Long enough ago for a minute's allowance to be whole again."""

    @property
    def number(self) -> int:
        """The running turn's, in the session."""
        return self.left + len(self.turns) - 1

    @property
    def room(self) -> int | None:
        """For the turns together, if that is known."""
        return min(filter(None, (cut.room for cut in self.cuts.values())), default=None)

    @property
    def unseen(self) -> int:
        """How many of the session's first turns the model does not get."""
        cuts = [cut for cut in self.cuts.values() if cut.used_in + 1 >= self.number]
        numbers = range(self.left, self.number + 1)
        return next(number for number in numbers if not any(cut.hides(number) for cut in cuts))

    def for_helper(self, messages: int) -> "Window":
        """One for a request that is not the conversation's, and so may change nothing of this."""
        media = {name: size for turn in self.turns for name, size in turn.media.items()}
        reasoning = {call: text for turn in self.turns for call, text in turn.reasoning.items()}
        turns = [Entry(mark=-1, reasoning=reasoning) for _ in range(max(1, messages))]
        turns[-1].media = media
        turns[-1].files = [name for turn in self.turns for name in turn.files]
        return Window(turns=turns)

    def add_text(self, messages: Iterable[TextMessage], files: Mapping[str, int]) -> None:
        """Earlier turns, of which only the text is known. `files` has the session's sizes."""
        for message in messages:
            if message.role != "user":
                self.turns[-1].size += size_of([message.content])
                continue
            self.turns.append(Entry.of(message.content))
            if names := files.keys() & LABEL.findall(message.content):
                self.add_media({name: files[name] for name in sorted(names)})

    def add_events(self, events: Iterable[Recorded], result_bytes: int | None = None) -> None:
        """To the last turn."""
        turn = self.turns[-1]
        for event in events:
            if isinstance(event, Text):
                turn.size += size_of([event.text])
            elif isinstance(event, ToolCall):
                arguments = json.dumps(event.arguments, ensure_ascii=False, default=str)
                turn.size += size_of([event.tool, event.id, arguments])
            else:
                size = size_of([event.result])
                turn.size += min(size, result_bytes + MESSAGE_BYTES) if result_bytes else size

    def end_exchange(self, filtered: bool) -> None:
        self.call_ids.clear()
        if filtered:  # or the provider's filter would stop every later turn too
            self.turns[-1].reduce("hidden")
            if [turn.form for turn in self.turns[-3:]] == ["hidden"] * 3:
                self.vetted = False  # it may be the history that the filter objects to

    def storage_budget(self, limit: int, taken: int, snapshot: int) -> int | None:
        """The window gives way when it is what would make the session too big to save."""
        free = limit - taken - snapshot
        if free > 2 * snapshot:
            return None
        if free > min(snapshot, limit / 8):  # a pause keeps two, so what the model misses must go
            seen = self.turns[self.unseen - self.left :] if self.cuts else self.turns
            return math.ceil(sum(turn.size for turn in seen) / AFTER_CUT)
        return sum(turn.size for turn in self.turns) // 2 if free > snapshot / 8 else 0

    def begin(self, prompt: str, limits: Settings, budget: int | None) -> int:
        """Make room for a new turn. Returns how many turns had to go for their size."""
        count, limit = len(self.turns), limits.history_turns
        start = next((n for n, turn in enumerate(self.turns) if turn.form != "hidden"), count)
        if limit and count - start + 1 >= limit + limits.window_step:
            start = count + 1 - limit
        by_count = start = max(start, self._give_up() - self.left)
        budgets = [budget, limits.history_tokens and limits.history_tokens * BYTES_PER_TOKEN]
        sizes = [0 if turn.form == "hidden" else turn.size for turn in self.turns]
        tightest = min((each for each in budgets if each is not None), default=None)
        if tightest is not None and sum(sizes[start:]) > tightest:
            start += excess(sizes[start:], tightest)
        if start:
            self.turns, self.left = self.turns[start:], self.left + start
        self.turns.append(Entry.of(prompt))
        self.cuts = {key: cut for key, cut in self.cuts.items() if self.number <= cut.until + HOLD}
        if start:
            self.note_cut()
        return start - by_count + sum(map(self._make_room, self.cuts.values()))

    def _give_up(self) -> int:
        """How many of the session's first turns are tried no more. Or a window with no limit on
        its length would grow, and with it the cost of each turn."""
        unseen = self.unseen if self.cuts else 0
        count = self.long_unseen = min(self.long_unseen, unseen)
        if self.number % PATIENCE:
            return 0
        self.long_unseen = unseen
        return count

    def _make_room(self, cut: Cut) -> int:
        """Spares the provider a refusal. Returns how many turns the model will miss for it."""
        if cut.room is None:
            return 0
        shown = {
            number: turn.size
            for number, turn in enumerate(self.turns[:-1], self.left)
            if turn.form != "hidden" and not cut.hides(number)
        }
        room, count = cut.room - self.turns[-1].size, 0
        is_full = sum(shown.values()) > room
        is_lighter = is_full and self.tokens < cut.tokens * LIGHTER
        if is_full and not is_lighter:
            count = excess([*shown.values()], room)
            cut.turns |= {number: View(form="hidden") for number in [*shown][:count]}
            self.note_cut()
        if is_lighter or cut.lapses_with < min([*shown][count:], default=self.number):
            cut.room = None
        return count if cut.used_in + 1 == self.number <= cut.until else 0

    def add_media(self, sizes: dict[str, int]) -> None:
        """To the running turn. The oldest give way where a request would hold too many."""
        self.turns[-1].media |= sizes
        self.turns[-1].size += MEDIA_BYTES * len(sizes)
        shown = [
            (turn, name) for turn in self.turns if turn.form != "hidden" for name in turn.media
        ]
        shares = [max(turn.media[name] / MAX_MEDIA_BYTES, 1 / MAX_MEDIA) for turn, name in shown]
        if sum(shares) > 1.001:
            for turn, name in shown[: min(excess(shares, 1), len(shown) - len(sizes))]:
                del turn.media[name]
            self.note_cut()

    def note_cut(self) -> None:
        for turn in self.turns[:-1]:  # the running turn's thoughts come after it
            turn.after_cut = True

    def length(self, limits: Settings) -> int:
        """The number of turns that a history may hold, or 0 for any. Helpers have their own."""
        if self.left:
            return len(self.turns)
        return limits.history_turns and max(limits.history_turns, len(self.turns))


def last_turns(history: Sequence[T], starts_turn: Callable[[T], bool], count: int) -> list[T]:
    """Of a framework's own messages."""
    starts = [index for index, item in enumerate(history) if starts_turn(item)]
    if len(starts) <= count:
        return list(history)
    return list(history[starts[-count] :]) if count else []


def excess(sizes: Sequence[float], budget: float) -> int:
    """How many of the oldest turns a cut takes. It spares the newest if the budget allows."""
    total = sum(sizes)
    for count, size in enumerate(sizes):
        if total <= budget * (1 if count == len(sizes) - 1 else AFTER_CUT):
            return count
        total -= size
    return len(sizes)


def mark(prompt: str) -> int:
    return zlib.crc32(prompt.strip().encode(errors="replace"))


def size_of(texts: Iterable[str]) -> int:
    return sum(len(text.encode(errors="replace")) + MESSAGE_BYTES for text in texts)
