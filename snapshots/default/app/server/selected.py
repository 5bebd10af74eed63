"""The adapter, store and features that this project's answers chose."""

from collections.abc import Callable

from fastapi import FastAPI

from app.server.adapters.strands.adapter import StrandsAdapter
from app.server.extras.chat_page.feature import install as chat_page
from app.server.stores.sqlite.store import SqliteStore
from app.server.web.server import Server

Adapter = StrandsAdapter
Store = SqliteStore
FEATURES: list[Callable[[FastAPI, Server], None]] = [
    chat_page,
]
