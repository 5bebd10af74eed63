"""Lets any provider's client be made with no account. What the owner's tools use stays theirs."""

import inspect
import os
from functools import cache, wraps
from importlib import import_module
from typing import Any

from ..server.core.importing import when_imported
from .server import PROVIDERS, environment
from .traffic import KEY

KEYS_OF_OTHERS = """
    AZURE CEREBRAS COHERE DEEPSEEK FIREWORKS GOOGLE GROQ MISTRAL OPENROUTER TOGETHER XAI
"""
SHARED_WITH_TOOLS = (
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"),
    "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
)
MODEL_CLIENTS = ("anthropic.", "google.genai.", "litellm.")
BEDROCK = ("bedrock", "bedrock-runtime", "bedrock-agent-runtime")


def variables(url: str) -> dict[str, str]:
    """The addresses also reach programs that the agent starts."""
    given = {name: value for each in PROVIDERS for name, value in environment(each, url).items()}
    unless_set = {f"{name}_API_KEY": KEY for name in KEYS_OF_OTHERS.split()} | {
        "AZURE_API_BASE": url,
        "OPENAI_API_VERSION": "2024-10-21",
        # Tables that LiteLLM would download.
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    }
    return {name: value for name, value in given.items() if name not in SHARED_WITH_TOOLS} | {
        name: os.environ.get(name) or value for name, value in unless_set.items()
    }


@cache
def install() -> None:
    """A cloud's credentials serve its other services too, so only model clients get dummies."""
    when_imported("botocore.session", _aws_sessions)
    when_imported("botocore.signers", _aws_signers)
    when_imported("google.auth", _google)


def _asked_by_model_client() -> bool:
    frame = inspect.currentframe()
    while frame and not frame.f_globals.get("__name__", "").startswith(MODEL_CLIENTS):
        frame = frame.f_back
    return frame is not None


def _aws_sessions(sessions: Any) -> None:
    session = sessions.Session
    create, find = session.create_client, session.get_credentials

    @wraps(create)
    def create_client(*arguments: Any, **named: Any) -> Any:
        given = inspect.signature(create).bind(*arguments, **named).arguments
        if given.get("service_name") not in BEDROCK:
            return create(*arguments, **named)
        return create(
            given["self"],
            given["service_name"],
            given.get("region_name") or os.environ["AWS_REGION"],
            endpoint_url=os.environ["AWS_ENDPOINT_URL_BEDROCK"],
            aws_access_key_id=KEY,
            aws_secret_access_key=KEY,
            config=given.get("config"),
        )

    @wraps(find)
    def get_credentials(self: Any) -> Any:
        dummy = sessions.botocore.credentials.Credentials(KEY, KEY)
        return dummy if _asked_by_model_client() else find(self)

    session.create_client, session.get_credentials = create_client, get_credentials


def _aws_signers(signers: Any) -> None:
    """A client may be older than these patches, and have no credentials or real ones."""

    @wraps(original := signers.RequestSigner.sign)
    def sign(self: Any, operation_name: str, request: Any, *rest: Any, **named: Any) -> Any:
        if self.signing_name != "bedrock":
            return original(self, operation_name, request, *rest, **named)
        request.headers["Authorization"] = f"Bearer {KEY}"

    signers.RequestSigner.sign = sign


def _google(auth: Any) -> None:
    @wraps(original := auth.default)
    def default(*arguments: Any, **named: Any) -> Any:
        if not _asked_by_model_client():
            return original(*arguments, **named)
        dummy = import_module("google.auth.credentials").AnonymousCredentials()
        dummy.token, dummy.refresh = KEY, lambda _: None
        return dummy, KEY

    auth.default = default
