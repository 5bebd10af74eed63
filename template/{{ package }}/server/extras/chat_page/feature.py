"""Serves the files in static/, which need no credentials, and what only the page asks for."""

import html
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from ...core.context import LOCAL_USER
from ...core.settings import EnvSettings, load_settings
from ...turns.values import Feature
from ...web.auth import current_caller
from ...web.server import Server, server_of

STATIC = Path(__file__).parent / "static"
# Named here because Windows' registry may call a .js file text/plain.
TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".txt": "text/plain",
}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",  # a link's host name could carry the conversation away
    "Cache-Control": "no-cache",
}


class ChatPageSettings(EnvSettings):
    chat_page: bool = True


class ChatPageFeature(Feature):
    def __init__(self, server: Server) -> None:
        self._is_on = load_settings(ChatPageSettings).chat_page

    def routes(self, app: FastAPI) -> None:
        if self._is_on:
            for file in STATIC.rglob("*"):
                if file.suffix in TYPES:
                    _serve(app, file)
            app.add_route("/chat-page/caller", _describe_caller, include_in_schema=False)


async def _describe_caller(request: Request) -> Response:
    caller, settings = await current_caller(request), server_of(request).settings
    nobody = caller.user == LOCAL_USER and settings.auth in (None, "none")
    fields = {"user": None if nobody else caller.user, "max_body_bytes": settings.max_body_bytes}
    return JSONResponse(fields, headers={"Cache-Control": "no-store"})


def _serve(app: FastAPI, file: Path) -> None:
    path = f"/chat-page/{file.relative_to(STATIC).as_posix()}"
    text = file.read_text(encoding="utf-8")
    if file.name == "index.html":
        path, text = "/", text.replace("$NAME", html.escape(app.title))

    async def send(request: Request) -> Response:
        return Response(text, headers=HEADERS, media_type=TYPES[file.suffix])

    app.add_route(path, send, include_in_schema=False)
