from app.faithful.filter_ahead import build_agent

__all__ = ["build_agent"]
SETTINGS = {"stream_text": "live"}
