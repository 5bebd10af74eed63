"""Serves under a proxy's or a mount's prefix, so that every address that is given out has it."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..core.settings import PLAIN_PATH

ORIGIN = re.compile(r"^https?://[^/]*(?=/(?!/))")


class Prefix:
    def __init__(self, app: ASGIApp, root_path: str) -> None:
        self._app, self._root_path = app, root_path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_relative_redirect(message: Message) -> None:
            # The router's own, for a final slash. It would name the scheme and host of this hop.
            if message.get("status") == 307 and "endpoint" not in scope:
                headers = MutableHeaders(scope=message)
                headers["location"] = ORIGIN.sub("", headers["location"])
            await send(message)

        if is_mounted(scope):
            scope = _as_outermost(scope)
        if scope["type"] != "lifespan" and not scope.get("root_path"):
            self._place(scope)
        await self._app(scope, receive, with_relative_redirect)

    def _place(self, scope: Scope) -> None:
        scope["root_path"] = prefix = self._root_path or _forwarded(scope)
        # Any client can send the header, so it must not decide which route answers.
        is_kept = self._root_path and f"{scope['path']}/".startswith(f"{prefix}/")
        if prefix and not is_kept:
            scope["path"] = prefix + scope["path"]
            scope["raw_path"] = scope.get("raw_path") and prefix.encode() + scope["raw_path"]


def is_mounted(scope: Scope) -> bool:
    return "app_root_path" in scope


def _as_outermost(scope: Scope) -> Scope:
    """Or `base_url` and `url_for` would be those of the application around it."""
    own = {key: scope[key] for key in scope.keys() - {"app_root_path", "router", "endpoint"}}
    if not f"{scope['path']}/".startswith(f"{scope['root_path']}/"):  # a proxy took off its part
        own["path"] = scope["app_root_path"] + scope["path"]
    return own


def _forwarded(scope: Scope) -> str:
    prefix = Headers(scope=scope).get("x-forwarded-prefix", "").rstrip("/")
    return prefix if PLAIN_PATH.fullmatch(prefix) else ""
