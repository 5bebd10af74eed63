"""OpenAI: Chat Completions, and Responses for agents that use that client instead."""

from collections.abc import Awaitable, Callable
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ..conversation import RefusalError, Script
from .openai_chat import chat_completions
from .openai_responses import Responses


def environment(url: str) -> dict[str, str]:
    base = f"{url}/v1"
    return {"OPENAI_BASE_URL": base, "OPENAI_API_BASE": base, "OPENAI_API_KEY": "scripted"}


def routes(script: Script) -> list[Route]:
    return [
        _route("/{prefix:path}chat/completions", lambda body: chat_completions(script, body)),
        _route("/{prefix:path}responses", Responses(script).create),
    ]


def _route(path: str, answer: Callable[[dict[str, Any]], Awaitable[Response]]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            return await answer(await request.json())
        except RefusalError as refusal:
            error = {"message": refusal.message, "type": "error", "code": refusal.code}
            return JSONResponse({"error": error}, refusal.status, {"x-should-retry": "false"})

    return Route(path, endpoint, methods=["POST"])
