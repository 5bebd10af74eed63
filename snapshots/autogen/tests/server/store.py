"""The store that the tests use."""

from app.server.stores.memory.store import MemoryStore

__all__ = ["MemoryStore"]
