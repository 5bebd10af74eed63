"""The same filters, on a server that streams text before they have run."""

from app.faithful.redaction import build_agent  # noqa: F401

SETTINGS = {"stream_text": "live"}
