"""Serves the files in static/. The page is a client like any other, so they need no credentials."""

import html
from pathlib import Path

from fastapi import FastAPI, Request, Response

from app.server.project import NAME
from app.server.settings import EnvSettings, load_settings
from app.server.web.server import Server

# Named here because Windows' registry may call a .js file text/plain.
TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class ChatPageSettings(EnvSettings):
    chat_page: bool = True


def install(app: FastAPI, server: Server) -> None:
    if load_settings(ChatPageSettings).chat_page:
        for file in (Path(__file__).parent / "static").iterdir():
            if file.suffix in TYPES:
                _serve(app, file)


def _serve(app: FastAPI, file: Path) -> None:
    path, text = f"/chat-page/{file.name}", file.read_text(encoding="utf-8")
    if file.name == "index.html":
        path, text = "/", text.replace("$NAME", html.escape(NAME))

    async def send(request: Request) -> Response:
        return Response(text, headers=HEADERS, media_type=TYPES[file.suffix])

    app.add_route(path, send, include_in_schema=False)
