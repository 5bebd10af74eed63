"""Gives each turn its user's memory, and each user the routes to read and erase it."""

import logging
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec

from fastapi import FastAPI

from ...adapters.contract import ExternalTool, Setup
from ...core.errors import ApiError
from ...core.settings import load_settings
from ...sessions.views import HeldSession
from ...stores.contract import Key
from ...turns.values import Feature, Finished, Prepared
from ...web.server import Server
from . import bridges, routes, tools
from .items import Limits, TurnMemory
from .search import Ranker
from .storage import Storage, UnreadableMemoryError

logger = logging.getLogger(__name__)
NOT_KEPT = "This turn was not stored, so what it wrote to the user's memory was not kept."


class MemorySettings(Limits):
    memory_tools: bool = True


class MemoryFeature(Feature):
    def __init__(self, server: Server) -> None:
        self._server, self._settings = server, load_settings(MemorySettings)
        self._storage = Storage(server.settings, self._settings, server.store)
        self._tools: dict[str, list[ExternalTool]] = {}
        if server.settings.auth == "none" and server.authenticate is None:
            logger.warning(routes.NO_USER)

    def routes(self, app: FastAPI) -> None:
        app.state.memory = self._storage
        app.include_router(routes.router)

    def setup(self, setup: Setup) -> Setup:
        bridge = f"{bridges.__name__}.{self._server.project.framework.replace('-', '_')}"
        return replace(setup, memory=import_module(bridge) if find_spec(bridge) else bridges)

    def ready(self) -> None:
        if self._settings.memory_tools:
            agents = self._server.agents.values()
            self._tools = {agent.name: [*tools.accepted_by(agent)] for agent in agents}

    async def prepare(self, session: HeldSession, prepared: Prepared) -> Prepared:
        turn, added = prepared.turn, self._tools.get(prepared.agent.name, ())
        prepared = replace(prepared, tools=[*prepared.tools, *added])
        if routes.is_anonymous(self._server, turn.caller):
            return replace(prepared, memory=ApiError("forbidden", routes.NO_USER))
        try:
            stored = await self._storage.read(turn.caller.user)
        except UnreadableMemoryError as error:  # turns that do not need it go on
            logger.warning("request_id=%s %s", turn.request_id, error)
            return replace(prepared, memory=error)
        memory = TurnMemory(stored, self._settings, Ranker(self._server.store))
        features = [*prepared.features, _Writes(self._storage, memory)]
        return replace(prepared, memory=memory, features=features)

    async def before_delete(self, key: Key) -> None:
        await self._storage.before_delete(key)


class _Writes(Feature):
    """One turn's."""

    def __init__(self, storage: Storage, memory: TurnMemory) -> None:
        self._storage, self._memory = storage, memory

    async def before_commit(self, session: HeldSession, finished: Finished) -> None:
        if self._memory.close() and not finished.prepared.request.save:
            finished.record.warnings.append(NOT_KEPT)

    def around_save(self, session: HeldSession) -> AbstractAsyncContextManager[object]:
        writes = self._memory.close()
        return self._storage.writing_with(session, writes) if writes else nullcontext()
