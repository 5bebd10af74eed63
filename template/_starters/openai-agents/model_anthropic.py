"""Your model. One client serves every session."""

import logging
import os
from functools import cache

# LiteLLM would otherwise download these tables, the first as it is imported.
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")

import litellm
from agents.extensions.models.litellm_model import LitellmModel

from app.server import model_name, require_env

# It would also print past the server's log, which leaves out prompts and keys.
litellm.suppress_debug_info = True
logging.getLogger("LiteLLM").handlers.clear()


@cache
def get_model() -> LitellmModel:
    return LitellmModel(f"anthropic/{model_name()}", api_key=require_env("ANTHROPIC_API_KEY"))
