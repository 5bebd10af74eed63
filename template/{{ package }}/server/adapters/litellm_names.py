"""LiteLLM picks a vendor by some words in a model's name, even if the name says whose it is."""

from functools import wraps
from typing import Any

from ..core.errors import ApiError
from ..core.patches import Patch, verify

RELIED_ON = [Patch("litellm.main:get_llm_provider", "model")]
VENDORS = {
    "replicate": "replicate",
    "clarifai": "clarifai",
    "ft:gpt-3.5-turbo": "openai",
    "ft:babbage-002": "openai",
    "ft:davinci-002": "openai",
}
LIKE_OPENAI = ("openai", "custom_openai", "text-completion-openai", "azure", "azure_text")
"""These, and those that it calls compatible, keep their own address whatever the name."""


def guard_names(litellm: Any) -> None:
    """Every call passes here once aliases, fallbacks and routers have settled on a name."""
    verify("litellm", RELIED_ON)

    @wraps(resolve := litellm.main.get_llm_provider)
    def checked(*arguments: Any, **options: Any) -> Any:
        model, provider, *_ = found = resolve(*arguments, **options)
        compatible = litellm.openai_compatible_providers
        for word, vendor in VENDORS.items():
            if word in model and provider not in (vendor, *LIKE_OPENAI, *compatible):
                raise ApiError(
                    "turn_failed",
                    f"The model's name contains {word!r}, so LiteLLM would take it for one of "
                    f"{vendor}'s and not call {provider}. Nothing was sent. Give the model another "
                    "name, such as an alias at your gateway, or use a client other than LiteLLM.",
                )
        return found

    litellm.main.get_llm_provider = checked
