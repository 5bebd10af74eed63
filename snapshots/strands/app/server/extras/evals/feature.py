"""Lets the console hand out a conversation as a case. The rest of the extra is commands."""

from typing import Any

from fastapi import FastAPI

from ...sessions.views import Session
from ...turns.recordings.log import bridge_to
from ...turns.values import Feature
from ...web.server import Server


class EvalsFeature(Feature):
    def __init__(self, server: Server) -> None:
        self._server = server

    def routes(self, app: FastAPI) -> None:
        app.state.write_case = _write_case

    def ready(self) -> None:
        bridge_to(self._server.agent.adapter.framework)


async def _write_case(session: Session, read: Any) -> str:
    from .saving import write_case  # not at start-up

    return await write_case(session, read)
