"""Stands in for `app.server` beside the usual server, which must not pay for importing ours."""

import os

from app.server.core.context import current_turn

__all__ = ["current_turn", "model_name", "require_env"]


def model_name() -> str:
    return os.environ["AGENT_MODEL"]


def require_env(name: str) -> str:
    return os.environ[name]
