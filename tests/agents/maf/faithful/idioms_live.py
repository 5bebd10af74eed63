from app.faithful.idioms import build_agent

__all__ = ["build_agent"]
SETTINGS = {"stream_text": "live"}
