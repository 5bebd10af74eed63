"""Serves the application inside another, which goes on as if it were not there."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI
from starlette.applications import Starlette
from starlette.types import Receive, Scope, Send


def mount(outer: Starlette, path: str, app: FastAPI) -> None:
    """Serve `app`, from `create_app`, under `path` in your FastAPI or Starlette application.

    It starts after `outer`'s own start-up, and its last turn ends before `outer`'s shutdown.
    """
    if not hasattr(app.state, "server"):
        raise TypeError("mount(outer, path, app) takes the application from create_app() last")
    outer_lifespan = outer.router.lifespan_context
    own_state: dict[str, Any] = {}

    @asynccontextmanager
    async def lifespan(given: Any) -> AsyncIterator[Any]:
        async with outer_lifespan(given) as state, app.router.lifespan_context(app) as own:
            own_state.update(own or {})
            yield state

    async def apart(scope: Scope, receive: Receive, send: Send) -> None:
        # On copies, since `outer`'s middleware reads its `request.app` and `request.state` later.
        await app({**scope, "state": scope.get("state", {}) | own_state}, receive, send)

    outer.mount(path, apart)  # with no routes to show, so `outer.url_for` never finds one of ours
    outer.router.lifespan_context = lifespan
    app.state.server.is_guest = True
