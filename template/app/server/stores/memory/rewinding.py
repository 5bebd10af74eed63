"""The memory store of a project whose protocols keep several snapshots of a session."""

from .. import deltas
from .store import MemoryStore


class RewindingMemoryStore(MemoryStore):
    def delta(self, old: bytes, new: bytes) -> bytes:
        return deltas.make(old, new)
