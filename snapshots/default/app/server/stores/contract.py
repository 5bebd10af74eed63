"""The contract between sessions and their storage."""

from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Protocol, Self

from ..core.errors import ApiError
from .tags import IN_DOUBT, Filed, Query

SESSIONS = "sessions"
POINTERS, SIGNALS = "pointers", "signals"
"""Spaces of values, as is any that is not named here."""
MEMORY = "memory"
"""The space of what is kept about a user. A head there is JSON, and lists its own `parts`."""
SEPARATOR = "\x1f"  # unprintable, so no user's name has it
Position = tuple[int, str] | None
Delta = Callable[[bytes, bytes], bytes]


class Key(NamedTuple):
    user: str
    session_id: str
    space: str = SESSIONS
    """Each space has ids and a list of its own. Callers reach only their sessions."""

    @property
    def stored(self) -> tuple[str, str]:
        """The two names that durable stores and exports keep it under."""
        return shelf(self.user, self.space), self.session_id

    @property
    def is_value(self) -> bool:
        return self.space not in (SESSIONS, MEMORY)

    @classmethod
    def from_stored(cls, names: Sequence[str]) -> Self:
        user, separated, space = names[0].partition(SEPARATOR)
        return cls(user, names[1], space or (POINTERS if separated else SESSIONS))


def memory_key(user: str) -> Key:
    return Key(user, "items", MEMORY)


def shelf(user: str, space: str) -> str:
    """A user's part of a space, as one name. Format 1 fixes the names of these two spaces."""
    return user + {SESSIONS: "", POINTERS: SEPARATOR}.get(space, SEPARATOR + space)


@dataclass(frozen=True)
class Lease:
    """The right to write one session, and its head at the moment that right was granted."""

    key: Key
    token: str
    head: bytes | None


@dataclass(frozen=True)
class Change:
    head: bytes
    updated_at: int
    """Microseconds since 1970."""
    put: Mapping[str, bytes] = field(default_factory=dict)
    drop: Sequence[str] = ()
    flush: bool = True
    """False if a crash of the storage may undo it, which spares a wait for the disk."""
    tags: str = IN_DOUBT
    """What a session is listed under until its next change, `joined`."""
    spare: Collection[str] = ()
    """Those of `put` that a store may drop, rather than lose the session for its size."""


class Listed(NamedTuple):
    updated_at: int
    session_id: str
    head: bytes


class Store(Protocol):
    """Keeps, for each key, a small head and named parts. It never looks inside either.

    A session is written under a lease. A value is a head alone, and is written by `swap`.

    Each method is atomic, holds no connection once it returns, and raises StoreUnavailableError
    within seconds if the storage fails. While the storage answers others, a call waits its turn.
    Keys are compared exactly.
    """

    durable: ClassVar[bool] = False
    shared: ClassVar[bool] = False
    """Whether several processes may serve one session from it."""
    expires: ClassVar[bool] = False
    """Whether the storage drops each part by its own age, also from a session that is in use."""
    delta: Delta | None = None
    """Makes a snapshot from pieces of the one before, if the store keeps them that way."""

    async def open(self) -> None:
        """Connect and migrate, or raise StartupError."""

    async def close(self) -> None: ...

    async def ping(self) -> None:
        """Raises if the storage is known to be unable to save a turn."""

    async def acquire(self, key: Key) -> Lease | None:
        """Lease a session, existing or not, for `lease_seconds`. None while another holds it."""

    async def renew_all(self, leases: Sequence[Lease]) -> dict[Lease, ApiError]:
        """Keep the leases, and return what `commit` would raise for those that are refused.

        Called twice a second, so it is cheap, and goes ahead of the calls that wait.
        """

    async def commit(self, lease: Lease, change: Change, *, release: bool) -> None:
        """Write all of the change or none of it, and end the lease if `release`.

        Raises LeaseLostError if the lease has passed to another or ended, and TurnCancelledError
        if `cancel` or `delete` marked it.
        """

    async def release(self, lease: Lease) -> None:
        """End the lease if it is still held. A session that was never written leaves no trace."""

    async def cancel(self, key: Key) -> bool:
        """Mark the session's live lease as cancelled. False if there is none."""

    async def swap(self, key: Key, old: bytes | None, new: bytes | None, updated_at: int) -> bool:
        """Replace a value if it is still `old`. None is no value, and they are never both None."""

    async def delete(self, key: Key) -> bool:
        """Erase the head and all parts, and `cancel`. False if there was nothing to do."""

    async def head(self, key: Key) -> bytes | None: ...

    async def read(self, key: Key, names: Sequence[str]) -> dict[str, bytes]:
        """Those of the named parts that exist. There may be thousands of names."""

    async def page(
        self, user: str, limit: int, before: Position, space: str = SESSIONS
    ) -> list[Listed]:
        """A user's keys in a space by falling (updated_at, session_id), starting below `before`."""

    async def tagged(self, query: Query) -> list[Filed]:
        """Sessions whose tags fit or are in doubt, by falling mark: the first `limit`, or all."""

    async def expire(self, before: int, limit: int) -> int:
        """Erase up to `limit` unleased keys last written before a time. Returns how many."""

    def keys(self, unwritten: bool = False) -> AsyncIterator[Key]:
        """Every key of every user, in an order that writes do not disturb.

        With `unwritten`, also those that are only leased.
        """

    # A store inherits the rest.

    async def renew(self, lease: Lease) -> None:
        for refusal in (await self.renew_all([lease])).values():
            raise refusal

    async def commit_surely(self, lease: Lease, change: Change, release: bool, proof: str) -> None:
        """`commit`, even if a reply is lost. `proof` names a part that is never rewritten."""
        await self.commit(lease, change, release=release)

    async def retag(self, tags: Mapping[Filed, str]) -> None:
        """Settle the tags of those whose heads are still as they were listed."""
        return

    async def abandoned_at(self, key: Key) -> float | None:
        """When the lease ran out, or 0 if no other process has it. None if its holder lives."""
        return 0

    async def erase_remains(self, user: str) -> None:
        """Erase what deleting all of a user's `keys` has left of them, and `scrub`."""
        return

    async def scrub(self) -> None:
        """Take what is deleted out of any files that are ours. Too slow for every turn."""
        return


def is_valid_id(text: str) -> bool:
    return 1 <= len(text) <= 256 and text.isprintable()
