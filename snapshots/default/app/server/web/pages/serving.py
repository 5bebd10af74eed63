"""Serves a page's files, which need no credentials, and tells the page who is calling."""

import html
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from ...core.context import LOCAL_USER
from ..auth import EVERY_ROLE, current_caller
from ..server import server_of

SHARED = Path(__file__).parent / "static"
# Named here because Windows' registry may call a .js file text/plain.
TYPES = {
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".txt": "text/plain",
}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; "
        "font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",  # a link's host name could carry the conversation away
    "Cache-Control": "no-cache",
}


def serve_page(app: FastAPI, path: str, prefix: str, folder: Path) -> None:
    """The folder's index.html at `path`, its other files under `prefix`, and the shared ones
    under `prefix/shared`. Both are one level deep, since the page's addresses are relative."""
    page = (folder / "index.html").read_text(encoding="utf-8")
    _serve(app, path, page.replace("$NAME", html.escape(app.title)).encode(), "text/html")
    for source, place in ((folder, prefix), (SHARED, f"{prefix}/shared")):
        for file in source.rglob("*"):
            if kind := TYPES.get(file.suffix):
                name = file.relative_to(source).as_posix()
                _serve(app, f"{place}/{name}", file.read_bytes(), kind)
    app.add_route(f"{prefix}/caller", _describe_caller, include_in_schema=False)


def _serve(app: FastAPI, path: str, body: bytes, media_type: str) -> None:
    async def send(request: Request) -> Response:
        return Response(body, headers=HEADERS, media_type=media_type)

    app.add_route(path, send, include_in_schema=False)


async def _describe_caller(request: Request) -> Response:
    caller, settings = await current_caller(request), server_of(request).settings
    nobody = caller.user == LOCAL_USER and settings.auth in (None, "none")
    fields = {
        "user": None if nobody else caller.user,
        "roles": sorted(caller.roles),
        "has_every_role": caller.roles is EVERY_ROLE,
        "max_body_bytes": settings.max_body_bytes,
    }
    return JSONResponse(fields, headers={"Cache-Control": "no-store"})
