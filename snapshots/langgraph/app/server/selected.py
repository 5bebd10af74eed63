"""The adapter, store and features that this project's answers chose."""

from collections.abc import Callable

from fastapi import FastAPI

from app.server.adapters.langgraph.adapter import LangGraphAdapter
from app.server.extras.memory.feature import install as memory
from app.server.extras.telemetry.feature import install as telemetry
from app.server.protocols.ag_ui.routes import install as ag_ui
from app.server.protocols.responses.routes import install as responses
from app.server.stores.postgres.store import PostgresStore
from app.server.web.server import Server

Adapter = LangGraphAdapter
Store = PostgresStore
FEATURES: list[Callable[[FastAPI, Server], None]] = [
    ag_ui,
    responses,
    memory,
    telemetry,
]
