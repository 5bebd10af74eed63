"""Reads and writes a session's snapshots. Most are a delta on that of the turn before."""

import json
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from pydantic_core import from_json, to_json

from ..core.errors import UnreadableStateError
from ..window.window import Window
from .envelope import seal, unseal
from .formats import Checkpoint, snapshot_name
from .views import HeldSession

LEAST_SAVING = 2048
# A chain begins anew with a whole snapshot before it has more than:
MAX_LINKS = 256
MAX_GROWTH = 4  # times the bytes of its last snapshot
MAX_COPIED = 2**28  # bytes to copy when it is read


class ExpiredStateError(UnreadableStateError):
    def __init__(self) -> None:
        super().__init__("its snapshot has expired", "session_corrupt")


@dataclass
class Snapshot:
    framework: str
    native: Any = None
    """The adapter's `Outcome.state`."""
    state: dict[str, Any] = field(default_factory=dict)
    shared: dict[str, Any] = field(default_factory=dict)
    spent: dict[str, str] = field(default_factory=dict)
    """`ToolCalls.spent`, while the exchange is paused."""
    withheld: list[dict[str, Any]] = field(default_factory=list)
    """`Reply.withhold`, while the exchange is paused."""
    window: Window | None = None
    """Without one, it is worked out from the transcript."""

    @classmethod
    def parse(cls, body: bytes) -> Self:
        try:
            saved = from_json(body)
        except ValueError:  # it is twice as fast as `json`, but does not go as deep
            saved = json.loads(body)
        snapshot = cls(saved["framework"], saved["native"], saved["state"], saved["shared"])
        snapshot.spent, snapshot.withheld = saved.get("spent", {}), saved.get("withheld", [])
        if (window := saved.get("window")) is not None:
            snapshot.window = Window.model_validate(window)
        return snapshot

    def dump(self) -> bytes:
        window = self.window and self.window.model_dump(mode="json", exclude_defaults=True)
        fields = vars(self) | {"window": window}
        # Pydantic is much faster, but only `json` refuses a set or a date, which would come back
        # as another type.
        with suppress(ValueError):
            if from_json(body := to_json(fields)) == fields:
                return body
        text = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="replace")  # a lone surrogate would fail every later model call


class Whole(NamedTuple):
    turn: int
    body: bytes


class Snapshots:
    """For one turn."""

    def __init__(self, session: HeldSession) -> None:
        self._session = session
        self._base: Whole | None = None
        """Never a paused turn's, since that goes when it is answered."""
        self.size = 0
        """Of the loaded snapshot, were it stored whole."""

    async def load(self, turn: int, framework: str) -> Snapshot:
        try:
            base, last = await self._read(turn)
            snapshot = Snapshot.parse(last.body)
        except (ValueError, LookupError, TypeError):
            raise UnreadableStateError("its snapshot is damaged", "session_corrupt") from None
        if snapshot.framework != framework:
            raise UnreadableStateError(f"it was written by {snapshot.framework}, not {framework}")
        self._base = base if self._session.head.checkpoints[turn].paused else last
        self.size = len(last.body)
        return snapshot

    def add(self, turn: int, checkpoint: Checkpoint, body: bytes) -> bytes:
        """Puts the checkpoint in the head, and returns its part."""
        base, stored, store = self._base, body, self._session.store
        if base and store.delta and len(body) > LEAST_SAVING:
            delta = store.delta(base.body, body)
            if len(delta) + LEAST_SAVING < len(body) and self._may_grow(base, delta, body):
                stored, checkpoint.base = delta, base.turn
        if not checkpoint.paused:
            self._base = Whole(turn, body)
        checkpoint.size = len(part := seal(stored))
        self._session.head.checkpoints[turn] = checkpoint
        return part

    def remember(self) -> None:
        """The session has been saved, so its next turn here need not read the store."""
        session, head = self._session, self._session.head
        if session.store.durable and self._base:
            entry = (head.incarnation, head.updated_at, self._base)
            session.cache.put(session.key, entry, len(self._base.body))

    def _may_grow(self, base: Whole, delta: bytes, body: bytes) -> bool:
        session, head = self._session, self._session.head
        growth, links = MAX_GROWTH, min(MAX_LINKS, MAX_COPIED // len(body))
        if not session.store.durable:  # there every turn reads the chain, and writes cost nothing
            growth, links = growth // 2, links // 8
        size = sum(link.size for link in head.links(base.turn).values()) + len(delta)
        room = (session.max_bytes - head.fixed_size) // 2
        return size <= min(growth * len(body), room) and len(head.chain(base.turn)) < links

    async def _read(self, turn: int) -> tuple[Whole | None, Whole]:
        """What the snapshot is a delta on, and the snapshot."""
        session, head = self._session, self._session.head
        chain = head.chain(turn)
        if session.store.durable:
            incarnation, updated_at, cached = session.cache.get(session.key) or ("", 0, None)
            if cached and incarnation == head.incarnation and cached.turn in chain:
                later = chain[chain.index(cached.turn) + 1 :]
                # Another process may have restored a backup. A delta would tell by its checksum.
                if later or updated_at == head.updated_at:
                    with suppress(ValueError):
                        found = await self._replay(cached, later)
                        session.cache.count_lookup(True)
                        return found
            session.cache.count_lookup(False)
        return await self._replay(Whole(0, b""), chain)

    async def _replay(self, last: Whole, chain: list[int]) -> tuple[Whole | None, Whole]:
        parts, base = await self._session.parts([snapshot_name(turn) for turn in chain]), None
        for turn in chain:
            if snapshot_name(turn) not in parts and self._session.may_expire(turn):
                raise ExpiredStateError
            body = unseal(parts.get(snapshot_name(turn)))
            if base := last if is_delta(body) else None:
                # The last check vouches for all that came before.
                body = apply_delta(base.body, body, check=turn == chain[-1])
            last = Whole(turn, body)
        return base, last


def is_delta(body: bytes) -> bool:
    return body.startswith(b"[")


def apply_delta(old: bytes, delta: bytes, *, check: bool) -> bytes:
    line, _, added = delta.partition(b"\n")
    checksum, *pieces = json.loads(line.decode())
    if check and checksum != zlib.crc32(old):
        raise ValueError("the delta was made from other bytes")
    view, taken = memoryview(old), 0
    joined: list[bytes | memoryview] = []
    for count, start, end in pieces:
        joined += added[taken : (taken := taken + count)], view[start:end]
    return b"".join([*joined, added[taken:]])
