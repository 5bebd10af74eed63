"""The redacting agent, on a server that holds text until the filters have run."""

from app.faithful.redaction import build_agent

__all__ = ["build_agent"]
SETTINGS = {"stream_text": "checked"}
