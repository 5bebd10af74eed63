"""The adapter, store and features that this project's answers chose."""

from collections.abc import Callable

from fastapi import FastAPI

from app.server.adapters.openai_agents.adapter import OpenAIAgentsAdapter
from app.server.extras.mcp.feature import install as mcp
from app.server.extras.memory.feature import install as memory
from app.server.extras.summaries.feature import install as summaries
from app.server.protocols.responses.routes import install as responses
from app.server.stores.redis.store import RedisStore
from app.server.web.server import Server

Adapter = OpenAIAgentsAdapter
Store = RedisStore
FEATURES: list[Callable[[FastAPI, Server], None]] = [
    responses,
    mcp,
    memory,
    summaries,
]
