"""A gated tool, and ADK's plugin that refuses a call whose arguments have changed."""

from google.adk.apps import App
from google.adk.plugins import ToolCallIntegrityPlugin

from app.faithful import review


def build_agent():
    return App(
        name="shop", root_agent=review.build_agent(), plugins=[ToolCallIntegrityPlugin(b"k")]
    )
