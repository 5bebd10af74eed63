"""The adapter, store and features that this project's answers chose."""

from collections.abc import Callable

from fastapi import FastAPI

from app.server.adapters.autogen.adapter import AutoGenAdapter
from app.server.runtime import Server
from app.server.stores.memory.store import MemoryStore

Adapter = AutoGenAdapter
Store = MemoryStore
FEATURES: list[Callable[[FastAPI, Server], None]] = []
