"""A request's `model`, and `GET /v1/models`, from which chat applications fill their pickers."""

from fastapi import APIRouter, FastAPI, Request

from ...core.errors import ApiError
from ...turns.agent import ONLY_AGENT
from ...web.auth import authenticated
from ...web.routes.schemas import BEARER, ERRORS, Json
from ...web.server import Server
from .errors import OpenAIRoute

router = APIRouter(
    prefix="/v1/models",
    tags=["models"],
    route_class=OpenAIRoute,
    responses=ERRORS,
    dependencies=BEARER,
)


def install(app: FastAPI, *more: str) -> None:
    """List the agents, and any more names. Each of the two protocols calls this."""
    if not hasattr(app.state, "models"):
        app.state.models = [*app.state.server.agents]
        app.include_router(router)
    app.state.models += more


def agent_for(server: Server, model: str | None) -> str | None:
    """Clients must send some `model`, so with one agent any will do, and `agent` always does."""
    if model not in server.agents and (len(server.agents) == 1 or model == ONLY_AGENT):
        return None
    server.turns.roster.check(model, "model", "not_found")
    return model


@router.get("")
async def list_models(request: Request) -> Json:
    await authenticated(request)
    return {"object": "list", "data": [_model(name) for name in request.app.state.models]}


@router.get("/{model}")
async def read_model(request: Request, model: str) -> Json:
    await authenticated(request)
    if model not in request.app.state.models:
        raise ApiError("not_found", "There is no such model. GET /v1/models lists them.")
    return _model(model)


def _model(name: str) -> Json:
    return {"id": name, "object": "model", "created": 0, "owned_by": "agent-server"}
