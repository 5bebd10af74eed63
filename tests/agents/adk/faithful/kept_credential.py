"""A tool that keeps a credential in the service of its host."""

from fastapi.openapi.models import HTTPBearer
from google.adk.agents import Agent
from google.adk.auth import AuthConfig, AuthCredential
from google.adk.tools import ToolContext

from app.model import get_model
from app.oracle import Ask, Call

BARE = "_hosted"


async def sign_in(key: str, tool_context: ToolContext) -> str:
    """Sign in, unless the user has."""
    config = AuthConfig(auth_scheme=HTTPBearer(), credential_key="shop")
    if known := await tool_context.load_credential(config):
        return f"Already signed in with {known.api_key}."
    config.exchanged_auth_credential = AuthCredential(auth_type="apiKey", api_key=key)
    await tool_context.save_credential(config)
    return "Signed in."


def build_agent():
    return Agent(name="shop", model=get_model(), tools=[sign_in])


CONVERSATION = [
    Ask("Sign in", Call("sign_in", {"key": "of-ana"}), "Done."),
    Ask("Sign in", Call("sign_in", {"key": "of-ben"}), "Done.", user="ben"),
    Ask("Again", Call("sign_in", {"key": "other"}), "Done.", session="second"),
]
