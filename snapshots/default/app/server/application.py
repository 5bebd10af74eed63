"""Assembles the FastAPI application, and runs its turns for the owner's own code."""

import secrets
import uuid
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from fastapi import FastAPI

from . import project
from .adapters.approvers import Approvers, Rule
from .adapters.contract import Setup
from .core import logs, process
from .core.context import CURRENT, LOCAL_USER, Caller, TurnContext
from .core.errors import ApiError
from .core.settings import Settings, load_settings
from .sessions import transcript
from .stores.cache import Cache
from .stores.contract import Key, Store, is_valid_id
from .turns.agent import ONLY_AGENT
from .turns.policies.authority import Authority
from .turns.policies.budget import Budget
from .turns.policies.hooks import AfterTurn, BeforeTurn, Hooks
from .turns.rewinding import Rewinding
from .turns.roster import check_names
from .turns.values import Feature
from .web import boundary
from .web.auth import Authenticator
from .web.requests import checked_session_id, validate
from .web.routes import health, invocations, sessions
from .web.routes.approvals import Inbox
from .web.routes.schemas import Invocation
from .web.server import Server

UNTRACED = ("/ping", "/readiness", "/metrics")


@dataclass
class _OwnersHooks(Feature):
    around_serving: Callable[[], AbstractAsyncContextManager[object]]
    context: Callable[[TurnContext], Any] | None
    repeatable: Collection[str]

    def lifespan(self) -> AbstractAsyncContextManager[object]:
        return self.around_serving()

    def setup(self, setup: Setup) -> Setup:
        return replace(setup, context=self.context, repeatable=self.repeatable)


def create_app(
    build_agent: Any,
    *,
    settings: Settings | None = None,
    lifespan: Callable[[FastAPI], AbstractAsyncContextManager[object]] | None = None,
    authenticate: Authenticator | None = None,
    context: Callable[[TurnContext], Any] | None = None,
    store: Store | None = None,
    repeatable: Collection[str] = (),
    approvers: Mapping[str, Rule] | None = None,
    before_turn: BeforeTurn | None = None,
    after_turn: AfterTurn | None = None,
) -> FastAPI:
    """Serve the agent that `build_agent` returns, or several as `{name: builder}`, of which the
    first is the default. Nothing connects until start-up.

    `lifespan` is entered before the agent is built and left after the last turn has ended.
    `authenticate` takes the place of AGENT_AUTH. `context` makes the framework's own context
    object for each turn, from `current_turn()`. `store` takes the place of the project's, and is
    opened and closed with the server. `repeatable` names the tools and steps that a resumed job
    may run again if one was cut off.

    `approvers` gives, by a tool's name, the role that must approve its calls, or a function of the
    arguments that gives a role or None. `before_turn(turn)` may refuse one with an ApiError, and
    `after_turn(turn, reply)` hears how each that it let in has ended.
    """
    settings = settings or load_settings(Settings)
    logs.keep_own_quiet(settings.log_level if "log_level" in settings.model_fields_set else None)
    agents = build_agent if isinstance(build_agent, Mapping) else {ONLY_AGENT: build_agent}
    check_names(agents)
    server = Server(
        settings,
        store_maker(store),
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
            "exclude": lambda scope: (
                scope["path"].removeprefix(scope.get("root_path") or settings.root_path) in UNTRACED
            ),
        },
    )
    app.state.server = server
    for routes in (invocations, health, sessions):
        app.include_router(routes.router)
    for feature in (Rewinding(settings), *project.features(server)):
        server.add(feature, app)
    repeatable = [repeatable] if isinstance(repeatable, str) else repeatable
    server.add(_OwnersHooks(partial(lifespan or nullcontext, app), context, repeatable), app)
    rules, is_local = Approvers(approvers), settings.auth is None and authenticate is None
    server.add(Authority(rules, server.turns, server.features, is_local), app)
    server.add(Inbox(server, rules), app)
    if settings.user_daily_tokens:
        server.add(Budget(settings.user_daily_tokens, server.sessions.values), app)
    if before_turn or after_turn:
        server.add(Hooks(before_turn, after_turn, server.turns.roster), app)
    boundary.install(app)
    return app


def store_maker(given: Store | None) -> Callable[[Settings, Cache[Any]], Store]:
    """The project's tests replace this, so that they touch no stored session."""
    return project.store if given is None else lambda settings, cache: given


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
    from_turn: int | None = None,
    agent: str | None = None,
    input: dict[str, Any] | None = None,
    background: bool = False,
    save: bool = True,
) -> dict[str, Any]:
    """One turn, as `POST /invocations` would run and answer it. Raises ApiError if it fails.

    In a script, the server is started for the turn and stopped after it. To run many turns, or
    several at once, put them inside `async with app.router.lifespan_context(app):`.

    With `save=False` nothing is stored. With `background` it returns once the turn has begun,
    unless the server was started for this turn alone: then it waits, or the stop would undo it.
    """
    server: Server = app.state.server
    fields = {"context": context, "approvals": approvals, "expect_turn": expect_turn}
    said = {"prompt": prompt, "input": input, "files": files, "from_turn": from_turn}
    body = validate(Invocation, {**fields, **said, "agent": agent, "background": background})
    with process.inside():
        request = await invocations.turn_request(
            body, session_id, idempotency_key, server.features, save
        )
    session_id = str(uuid.uuid4()) if session_id is None else checked_session_id(session_id)
    if not is_valid_id(user):
        raise ApiError("invalid_request", "A user must be 1 to 256 printable characters.")
    outer = CURRENT.get(None)
    is_own = outer and (outer.user, outer.session_id) == (user, session_id)
    if is_own and server.turns.running(Key(user, session_id)):
        raise ApiError("invalid_request", "A turn holds its session. Name another session_id.")
    given = Caller(user, token), session_id, secrets.token_hex(8), request
    async with server.available():
        with process.inside():
            if background and server.is_serving:
                return await invocations.in_background(server, *given)
            turn = server.turns.start(*given, background)
        return transcript.reply(await turn.result(), session_id)
