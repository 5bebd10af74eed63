"""The redacting agent, on a server that is told to stream anyway."""

from app.faithful.redaction import build_agent

__all__ = ["build_agent"]
SETTINGS = {"stream_text": "live"}
