"""The adapter, store and features that this project's answers chose."""

from collections.abc import Callable

from fastapi import FastAPI

from app.server.adapters.strands.adapter import StrandsAdapter
from app.server.extras.jwt.feature import install as jwt
from app.server.extras.memory.feature import install as memory
from app.server.protocols.ag_ui.routes import install as ag_ui
from app.server.stores.agentcore.store import AgentCoreStore
from app.server.web.server import Server

Adapter = StrandsAdapter
Store = AgentCoreStore
FEATURES: list[Callable[[FastAPI, Server], None]] = [
    ag_ui,
    jwt,
    memory,
]
