"""Gives each turn its user's memory, and each user the routes to read and erase it."""

import logging
from collections.abc import Mapping
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from fastapi import FastAPI

from app.server.errors import ApiError
from app.server.extras.memory import routes, tools
from app.server.extras.memory.items import Limits, TurnMemory
from app.server.extras.memory.search import Ranker
from app.server.extras.memory.storage import Storage, UnreadableMemoryError
from app.server.project import FRAMEWORK
from app.server.sessions.views import HeldSession
from app.server.settings import load_settings
from app.server.turns.turn import Turn
from app.server.web.server import Server

logger = logging.getLogger(__name__)


class MemorySettings(Limits):
    memory_tools: bool = True


def install(app: FastAPI, server: Server) -> None:
    settings = load_settings(MemorySettings)
    storage = app.state.memory = Storage(server.settings, settings, server.store)
    bridges = "app.server.extras.memory.bridges"
    bridge = f"{bridges}.{FRAMEWORK.replace('-', '_')}"
    server.agent.setup.memory = import_module(bridge if find_spec(bridge) else bridges)
    app.include_router(routes.router)
    if server.settings.auth == "none" and server.authenticate is None:
        logger.warning(routes.NO_USER)
    offer_once = cache(partial(tools.offer, server.agent))

    async def join(turn: Turn, session: HeldSession) -> Writer:
        if settings.memory_tools:
            offer_once()  # not sooner, since the agent is built last
        memory = None
        if routes.is_anonymous(server, turn.caller):
            turn.memory = ApiError("forbidden", routes.NO_USER)
        else:
            try:
                stored = await storage.read(turn.caller.user)
                turn.memory = memory = TurnMemory(stored, settings, Ranker(server.store))
            except UnreadableMemoryError as error:  # turns that do not need it go on
                logger.warning("request_id=%s %s", turn.request_id, error)
                turn.memory = error
        return Writer(storage, session, memory)

    server.turns.joins.append(join)


class Writer:
    """Saves a turn's writes with the turn."""

    def __init__(self, storage: Storage, session: HeldSession, memory: TurnMemory | None) -> None:
        self._storage = storage
        self._session = session
        self._memory = memory

    def prepare(self) -> None:
        if not (self._memory and (writes := self._memory.close())):
            return
        save = self._session.save

        # The writes must be stored before the session is, and `prepare` cannot wait for that.
        async def save_with_writes(put: Mapping[str, bytes], **options: Any) -> None:
            async with self._storage.writing_with(self._session, writes):
                await save(put, **options)

        self._session.save = save_with_writes  # type: ignore[method-assign]

    async def finish(self) -> None:
        pass
