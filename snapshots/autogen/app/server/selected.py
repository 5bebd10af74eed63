"""The adapter, store and features that this project's answers chose."""

from collections.abc import Callable

from fastapi import FastAPI

from app.server.adapters.autogen.adapter import AutoGenAdapter
from app.server.extras.memory.feature import install as memory
from app.server.stores.memory.store import MemoryStore
from app.server.web.server import Server

Adapter = AutoGenAdapter
Store = MemoryStore
FEATURES: list[Callable[[FastAPI, Server], None]] = [
    memory,
]
