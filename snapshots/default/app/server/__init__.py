"""The template's server. These names, and any that README.md lists, are for your files."""

from app.server.application import create_app
from app.server.auth import Caller, current_caller
from app.server.context import current_turn
from app.server.errors import ApiError
from app.server.settings import Settings, load_settings, model_name, require_env

__all__ = [
    "ApiError",
    "Caller",
    "Settings",
    "create_app",
    "current_caller",
    "current_turn",
    "load_settings",
    "model_name",
    "require_env",
]
