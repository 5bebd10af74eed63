"""Assembles the FastAPI application, and runs its turns for the owner's own code."""

import secrets
import uuid
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from fastapi import FastAPI

from . import project
from .adapters.contract import Setup
from .core import logs
from .core.context import CURRENT, LOCAL_USER, Caller, TurnContext
from .core.errors import ApiError
from .core.settings import Settings, load_settings
from .sessions import transcript
from .stores.contract import Key, is_valid_id
from .turns.agent import ONLY_AGENT
from .turns.values import Feature
from .web import boundary
from .web.auth import Authenticator
from .web.requests import checked_session_id, validate
from .web.routes import health, invocations, sessions
from .web.routes.schemas import Invocation
from .web.server import Server

UNTRACED = ("/ping", "/readiness", "/metrics")


@dataclass
class _OwnersHooks(Feature):
    around_serving: Callable[[], AbstractAsyncContextManager[object]]
    context: Callable[[TurnContext], Any] | None

    def lifespan(self) -> AbstractAsyncContextManager[object]:
        return self.around_serving()

    def setup(self, setup: Setup) -> Setup:
        return replace(setup, context=self.context)


def create_app(
    build_agent: Any,
    *,
    settings: Settings | None = None,
    lifespan: Callable[[FastAPI], AbstractAsyncContextManager[object]] | None = None,
    authenticate: Authenticator | None = None,
    context: Callable[[TurnContext], Any] | None = None,
) -> FastAPI:
    """Serve the agent that `build_agent` returns. Nothing connects until start-up.

    `lifespan` is entered before the agent is built and left after the last turn has ended.
    `authenticate` takes the place of AGENT_AUTH. `context` makes the framework's own context
    object for each turn, from `current_turn()`.
    """
    settings = settings or load_settings(Settings)
    logs.configure(settings.log_level)
    agents = build_agent if isinstance(build_agent, Mapping) else {ONLY_AGENT: build_agent}
    server = Server(
        settings,
        project.store,
        {name: partial(project.adapter, each) for name, each in agents.items()},
        authenticate,
        project.PROJECT,
        project.COORDINATION,
    )
    app = FastAPI(
        title=server.project.name,
        lifespan=lambda _: server.serving(),
        redoc_url=None,
        # FastAPI reports to OpenTelemetry once that is set up. Its logs would quote requests.
        telemetry={
            "logs": False,
            "operation_spans": False,
            "exclude": lambda scope: scope["path"].removeprefix(settings.root_path) in UNTRACED,
        },
    )
    app.state.server = server
    for routes in (invocations, health, sessions):
        app.include_router(routes.router)
    for feature in project.features(server):
        server.add(feature, app)
    server.add(_OwnersHooks(partial(lifespan or nullcontext, app), context), app)
    boundary.install(app)
    return app


def model_name() -> str:
    """`AGENT_MODEL`, or the model that the project was created with."""
    return project.PROJECT.model_name


async def run_turn(
    app: FastAPI,
    prompt: str | None = None,
    *,
    user: str = LOCAL_USER,
    session_id: str | None = None,
    token: str | None = None,
    idempotency_key: str | None = None,
    context: dict[str, Any] | None = None,
    files: list[dict[str, Any]] | None = None,
    approvals: list[dict[str, Any]] | None = None,
    expect_turn: int | None = None,
) -> dict[str, Any]:
    """One turn, as `POST /invocations` would run and answer it. Raises ApiError if it fails.

    In a script, the server is started for the turn and stopped after it. To run many turns, or
    several at once, put them inside `async with app.router.lifespan_context(app):`.
    """
    server: Server = app.state.server
    fields = {"context": context, "approvals": approvals, "expect_turn": expect_turn}
    body = validate(Invocation, fields | {"prompt": prompt, "files": files})
    request = await invocations.turn_request(body, session_id, idempotency_key, server.features)
    session_id = str(uuid.uuid4()) if session_id is None else checked_session_id(session_id)
    if not is_valid_id(user):
        raise ApiError("invalid_request", "A user must be 1 to 256 printable characters.")
    outer = CURRENT.get(None)
    is_own = outer and (outer.user, outer.session_id) == (user, session_id)
    if is_own and server.turns.running(Key(user, session_id)):
        raise ApiError("invalid_request", "A turn holds its session. Name another session_id.")
    async with server.available():
        turn = server.turns.start(Caller(user, token), session_id, secrets.token_hex(8), request)
        return transcript.reply(await turn.result(), session_id)
