"""Records each turn's steps, and adds the routes that read them."""

from ...turns.values import Feature
from ...web.server import Server


class ConsoleFeature(Feature):
    def __init__(self, server: Server) -> None:
        self._server = server
