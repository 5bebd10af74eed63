"""The redacting agent with an output guardrail, on a server that is told to stream."""

from app.faithful import checked

SETTINGS = {"stream_text": "live"}
build_agent = checked.build_agent
