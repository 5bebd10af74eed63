"""Assembles the FastAPI application."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

from app.server import logs
from app.server.project import NAME
from app.server.settings import Settings, load_settings
from app.server.web import boundary
from app.server.web.auth import Authenticator
from app.server.web.routes import health, invocations, sessions
from app.server.web.server import Server


def create_app(
    build_agent: Callable[[], Any],
    *,
    settings: Settings | None = None,
    lifespan: Callable[[FastAPI], AbstractAsyncContextManager[object]] | None = None,
    authenticate: Authenticator | None = None,
) -> FastAPI:
    """Serve the agent that `build_agent` returns. Nothing connects until start-up.

    `lifespan` is entered before the agent is built and left after the last turn has ended.
    `authenticate` takes the place of AGENT_AUTH.
    """
    # Imported late, so that commands that serve nothing do not wait for the framework.
    from app.server import selected

    settings = settings or load_settings(Settings)
    logs.configure(settings.log_level)
    server = Server(settings, selected.Store, partial(selected.Adapter, build_agent), authenticate)
    app = FastAPI(
        title=NAME,
        lifespan=lambda _: server.running(),
        redoc_url=None,
        # FastAPI reports to OpenTelemetry once that is set up. Its logs would quote requests.
        telemetry={
            "logs": False,
            "operation_spans": False,
            "exclude": lambda scope: scope["path"] in ("/ping", "/readiness", "/metrics"),
        },
    )
    app.state.server = server
    for routes in (invocations, health, sessions):
        app.include_router(routes.router)
    for install in selected.FEATURES:
        install(app, server)
    if lifespan:
        server.lifespans.append(partial(lifespan, app))
    boundary.install(app)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["X-Session-Id", "X-Request-Id", "Retry-After"],
        )
    return app
