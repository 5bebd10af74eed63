"""The same filter, with text sent before it has run."""

from app.faithful.redaction import build_agent

__all__ = ["build_agent"]
SETTINGS = {"stream_text": "live"}
