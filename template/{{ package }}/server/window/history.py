"""Makes a request's history one that a provider accepts. What is stored stays as it is."""

import re
import zlib
from collections import defaultdict, deque
from dataclasses import dataclass, replace
from itertools import pairwise

from .messages import NOT_RUN, UNFINISHED, Block, Format, Message, as_object
from .window import MEDIA_BYTES, Entry, Window, mark, size_of

NO_RESULT = "Error: this call has no result."
CUT = "\n[The rest of this result was cut: it had {} bytes.]"
THOUGHTS = {"thought", "signature"}
LEFT_OUT = {"whole": set(), "no thoughts": THOUGHTS, "text": THOUGHTS | {"call", "result", "other"}}


@dataclass(slots=True)
class Span:
    """One turn's messages in a request."""

    entry: Entry
    messages: list[Message]

    def blocks(self, *kinds: str) -> list[Block]:
        return [b for m in self.messages for b in m.blocks if not kinds or b.kind in kinds]

    def shown(self, has_stale_thoughts: bool, result_bytes: int | None) -> "Span":
        """In the form that the model gets. Its calls and results are copies."""
        if (entry := self.entry).form == "hidden":
            return Span(entry, [])
        if not (entry.skipped or entry.reasoning) and all(map(_is_text, self.messages)):
            return self  # which nothing changes
        limit = min(filter(None, (entry.result_bytes, result_bytes)), default=None)
        kinds = LEFT_OUT[entry.form] | ({"thought"} if has_stale_thoughts else set())
        messages = []
        for message in self._after_skipped():
            blocks = [*_kept_reasoning(message, entry), *message.blocks]
            blocks = [_copy(block, limit) for block in blocks if block.kind not in kinds]
            messages.append(Message(message.role, blocks, message.raw))
        return Span(entry, messages)

    @property
    def exchanges(self) -> list[int]:
        """Where the user, or another agent, speaks again after its prompt."""
        return [n for n in range(1, len(self.messages)) if _opens_turn(self.messages, n)]

    def _after_skipped(self) -> list[Message]:
        starts = self.exchanges[: self.entry.skipped] if self.entry.skipped else []
        return [self.messages[0], *self.messages[starts[-1] :]] if starts else self.messages

    @property
    def size(self) -> int:
        media = MEDIA_BYTES * len(self.entry.media) if self.messages else 0
        return size_of(block.text for block in self.blocks() if block.kind != "thought") + media


def split(messages: list[Message], window: Window) -> tuple[list[Message], list[Span]]:
    """The messages ahead of any turn, and the turns. The last is the running one."""
    pieces = _at_prompts(messages, {turn.mark for turn in window.turns})
    starts: list[tuple[int, Entry]] = []
    for entry in reversed(window.turns):
        before = reversed(range(starts[-1][0] if starts else len(pieces)))
        if (start := next((n for n in before if pieces[n][0] == entry.mark), None)) is not None:
            starts.append((start, entry))
        elif not starts:
            break
    messages = [message for _, message in pieces]
    if not starts:  # a helper's request, or an agent that rewrites its prompts
        found = [n for n in range(len(messages)) if _opens_turn(messages, n)] or [0]
        found = found[-len(window.turns) :]
        starts = list(zip(reversed(found), reversed(window.turns), strict=False))
    starts.reverse()
    ends = pairwise([*(start for start, _ in starts), len(messages)])
    spans = [Span(entry, messages[a:b]) for (_, entry), (a, b) in zip(starts, ends, strict=True)]
    return messages[: starts[0][0]], spans


def repaired(earlier: list[Message], running: list[Message], wire: Format) -> list[Message]:
    """Nothing blank, and each call with an id of its own, whole arguments and one result."""
    messages = [*earlier, *running]
    results = _results(messages)
    found: list[Message] = []
    taken: set[str] = set()
    for number, message in enumerate(messages):
        if _is_text(message):
            found += [message] if _is_sent(message.blocks[0]) else []
            continue
        blocks = [block for block in message.blocks if _is_sent(block)]
        while blocks and blocks[-1].kind == "thought":
            blocks.pop()
        if any(block.kind not in THOUGHTS for block in blocks):
            found.append(Message(message.role, blocks, message.raw))
        answers = []
        for call in (block for block in blocks if block.kind == "call"):
            result = results.get(id(call)) or Block("result", NO_RESULT)
            if call.tool.endswith(UNFINISHED):
                call.tool, result.text = call.tool.removesuffix(UNFINISHED), NOT_RUN
            if as_object(call.text) is None:
                call.text = "{}"
            # The running turn's ids are this provider's own, and some carry its signatures.
            if call.id and number < len(earlier) and not wire.call_id.fullmatch(call.id):
                call.id = f"call_{zlib.crc32(call.id.encode(errors='replace')):08x}"
            result.id = call.id = distinct(call.id, taken)
            result.tool = call.tool
            answers.append(result)
        if answers:
            found.append(Message("user", answers))
    return found


def distinct(call_id: str, taken: set[str]) -> str:
    """Gemini's calls need no id."""
    name, number = call_id, 1
    while name and name in taken:
        number += 1
        name = f"{re.sub(r'[^A-Za-z0-9_-]', '_', call_id[:32])}_{number}"
    taken.add(name)
    return name


def _at_prompts(messages: list[Message], marks: set[int]) -> list[tuple[int | None, Message]]:
    """Each message with its prompt's mark. Some frameworks merge a prompt into the one before."""
    pieces: list[tuple[int | None, Message]] = []
    for message in messages:
        if _is_text(message):
            pieces.append(
                (mark(message.blocks[0].text) if message.role == "user" else None, message)
            )
            continue
        first = len(pieces)
        for block in message.blocks:
            found = mark(block.text) if message.role == "user" and block.kind == "text" else None
            if len(pieces) == first or found in marks:
                pieces.append((found, Message(message.role, [], message.raw)))
            pieces[-1][1].blocks.append(block)
    return pieces


def _is_text(message: Message) -> bool:
    """Most are one text. They are passed on as they are, since every call goes through them all."""
    return len(message.blocks) == 1 and message.blocks[0].kind == "text"


def _opens_turn(messages: list[Message], index: int) -> bool:
    follows_user = index > 0 and messages[index - 1].role == "user"
    has_result = any(block.kind == "result" for block in messages[index].blocks)
    return messages[index].role == "user" and not (follows_user or has_result)


def _results(messages: list[Message]) -> dict[int, Block]:
    """By the identity of its call. Calls that share an id, or with none a tool, get theirs in order."""
    results: dict[int, Block] = {}
    waiting: defaultdict[str, deque[Block]] = defaultdict(deque)
    for number, message in enumerate(messages):
        if message.role == "assistant" and messages[number - 1].role != "assistant":
            waiting.clear()
        for block in message.blocks:
            if block.kind == "call":
                waiting[block.id or block.tool].append(block)
            elif block.kind == "result" and (calls := waiting[block.id or block.tool]):
                results[id(calls.popleft())] = block
    return results


def _is_sent(block: Block) -> bool:
    """Results are put back, each after its call."""
    return bool(block.text.strip()) if block.kind == "text" else block.kind != "result"


def _kept_reasoning(message: Message, entry: Entry) -> list[Block]:
    if not entry.reasoning or message.role != "assistant":
        return []
    keys = [block.id for block in message.blocks if block.kind == "call"]
    keys = keys or [str(mark("".join(b.text for b in message.blocks if b.kind == "text")))]
    return [Block("thought", entry.reasoning[key]) for key in keys if key in entry.reasoning]


def _copy(block: Block, limit: int | None) -> Block:
    if block.kind not in ("call", "result"):
        return block  # which nothing changes
    data = block.text.encode(errors="replace") if limit and block.kind == "result" else b""
    if limit and len(data) > limit:
        return replace(block, text=data[:limit].decode(errors="ignore") + CUT.format(len(data)))
    return replace(block)
