"""The extra `jobs`: background turns that outlive their process, schedules and webhooks."""

from fastapi import FastAPI

from ...turns.values import Feature
from ...web.server import Server
from . import scheduling


class JobsFeature(Feature):
    def __init__(self, server: Server) -> None:
        self._server = server

    def routes(self, app: FastAPI) -> None:
        for feature in scheduling.features(self._server):
            self._server.add(feature, app)
