"""Serves the files in static/."""

from pathlib import Path

from fastapi import FastAPI

from ...core.settings import EnvSettings, load_settings
from ...turns.values import Feature
from ...web.pages.serving import serve_page
from ...web.server import Server


class ChatPageSettings(EnvSettings):
    chat_page: bool = True


class ChatPageFeature(Feature):
    def __init__(self, server: Server) -> None:
        self._is_on = load_settings(ChatPageSettings).chat_page

    def routes(self, app: FastAPI) -> None:
        if self._is_on:
            serve_page(app, "/", "/chat-page", Path(__file__).parent / "static")
