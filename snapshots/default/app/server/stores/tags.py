"""How stores index sessions by their tags.

A session is filed once, under its whole set of tags as one text, and then by time. There are few
such sets, so a page takes the newest sessions of each that fits. That costs the same however many
sessions there are and however rare a combination is, and a write moves one entry.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

IN_DOUBT = ""
"""Stands for any set, as when an older server wrote the session. Its head decides."""
MOST_BYTES = 512  # with a user and an id, what PostgreSQL can index


class Mark(NamedTuple):
    """A place in the list of all users' sessions, which falls."""

    updated_at: int
    user: str = ""
    session_id: str = ""


class Query(NamedTuple):
    wanted: Sequence[Sequence[str]]
    """A session needs one tag from each of these."""
    limit: int
    before: Mark
    user: str | None

    def fits(self, tags: Collection[str]) -> bool:
        return all(any(tag in tags for tag in choice) for choice in self.wanted)


class Filed(NamedTuple):
    mark: Mark
    head: bytes
    tags: str


def joined(tags: Iterable[str]) -> str:
    text = "\n".join(sorted(tags))
    return text if len(text.encode()) <= MOST_BYTES else IN_DOUBT
