"""Turns Word, Excel and PowerPoint files into text for the model."""

from ...core.files import Converter
from ...core.settings import MIB, Count, EnvSettings, Seconds, load_settings
from ...turns.values import Feature
from ...web.server import Server
from .conversions import Conversions


class DocumentsSettings(EnvSettings):
    documents_max_bytes: Count = 20 * MIB
    documents_seconds: Seconds = 30


class DocumentsFeature(Feature):
    def __init__(self, server: Server) -> None:
        self._settings = load_settings(DocumentsSettings)

    def converter(self) -> Converter:
        settings = self._settings
        return Conversions(settings.documents_max_bytes, settings.documents_seconds).convert
