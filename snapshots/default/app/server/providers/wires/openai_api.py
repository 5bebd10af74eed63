"""Which of OpenAI's two APIs your model.py should call."""

import re
from typing import Annotated, Literal

from ...core.errors import StartupError
from ...core.settings import EnvSettings, Word, load_settings
from ...project import PROJECT

# From GPT-5.6 on, Chat Completions refuses tools. It does not serve `pro` and `codex` at all.
# Azure's gpt-35 and open models' sizes, as in gpt-6.7b, are no versions.
NEEDS_RESPONSES = re.compile(
    r"gpt-?(5\.([6-9]|\d\d)|[6-9](?![\d.]*b|\d))|\b(gpt-5|o\d)\b.*-(pro|codex)\b"
)


class ApiSettings(EnvSettings):
    openai_api: Annotated[Literal["auto", "responses", "chat-completions"], Word] = "auto"


def use_responses_api() -> bool:
    """`AGENT_OPENAI_API`, or else whether the model's name calls for it."""
    try:
        api = load_settings(ApiSettings).openai_api
    except SystemExit as bad:  # the server is starting, and would print a traceback
        raise StartupError(bad.code) from None
    if api == "auto":
        return bool(NEEDS_RESPONSES.search(PROJECT.model_name.lower()))
    return api == "responses"
