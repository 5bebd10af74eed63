"""The template's server. These names, and any that README.md lists, are for your files."""

from .application import create_app, model_name, run_turn
from .core.context import Caller, current_turn
from .core.errors import ApiError, GuardrailError, ToolError
from .core.settings import Settings, load_settings, require_env
from .turns.policies.hooks import TurnInfo
from .web.auth import current_caller, require_role
from .web.mounting import mount

__all__ = [
    "ApiError",
    "Caller",
    "GuardrailError",
    "Settings",
    "ToolError",
    "TurnInfo",
    "create_app",
    "current_caller",
    "current_turn",
    "load_settings",
    "model_name",
    "mount",
    "require_env",
    "require_role",
    "run_turn",
]
