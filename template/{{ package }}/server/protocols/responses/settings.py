"""The settings of this protocol. `.env.example` explains them."""

from typing import Annotated, Literal

from fastapi import Request

from ...core.settings import EnvSettings, Word


class ResponsesSettings(EnvSettings):
    responses_own_calls: Annotated[Literal["mcp_call", "function_call"], Word] = "mcp_call"
    responses_done: bool = True
    responses_match_text: bool = True


def settings_of(request: Request) -> ResponsesSettings:
    settings: ResponsesSettings = request.app.state.responses
    return settings
