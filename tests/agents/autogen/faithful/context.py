"""AutoGen has no place for the object that `context` would make."""

from app.faithful.plain import build_agent

__all__ = ["build_agent"]
CREATE_APP = {"context": lambda turn: turn.user}
