"""The same filters, with text held back until they have run."""

from app.faithful.redaction import build_agent

__all__ = ["build_agent"]
SETTINGS = {"stream_text": "checked"}
