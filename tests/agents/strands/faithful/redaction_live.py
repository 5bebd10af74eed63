"""The same filters, with text sent before they have run."""

from app.faithful.redaction import build_agent

__all__ = ["build_agent"]
SETTINGS = {"stream_text": "live"}
