"""Gives each turn its user's memory, and each user the routes to read and erase it."""

import logging
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec

from fastapi import FastAPI

from app.server.errors import ApiError
from app.server.extras.memory import routes, tools
from app.server.extras.memory.items import Limits, TurnMemory
from app.server.extras.memory.search import Ranker
from app.server.extras.memory.storage import Storage, UnreadableMemoryError
from app.server.project import FRAMEWORK
from app.server.sessions.views import HeldSession
from app.server.settings import load_settings
from app.server.turns.transaction import Participant
from app.server.turns.turn import Turn
from app.server.web.server import Server

logger = logging.getLogger(__name__)
NOT_KEPT = "This turn was not stored, so what it wrote to the user's memory was not kept."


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

    async def join(turn: Turn, session: HeldSession) -> Participant:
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

        def committing(saves: bool) -> AbstractAsyncContextManager[object]:
            writes = memory.close() if memory else None
            if writes and not saves:
                turn.record.warnings.append(NOT_KEPT)
            return storage.writing_with(session, writes) if writes and saves else nullcontext()

        return committing

    server.turns.joins.append(join)
    server.sessions.before_delete.append(storage.settle_with)
