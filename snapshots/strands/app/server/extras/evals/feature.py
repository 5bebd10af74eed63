"""With the extra `console`: makes its conversations fit to be cases, and hands them out."""

from dataclasses import replace

from fastapi import APIRouter, FastAPI, Request, Response

from ...core.context import LOCAL_USER
from ...sessions.views import HeldSession
from ...turns.recordings.log import bridge_to
from ...turns.values import Feature, Prepared
from ...web.routes.schemas import BEARER, ERRORS
from ...web.server import Server, server_of
from ..console.capture import Capture
from ..console.routes import FOR_OPERATORS, PRIVATE, Offer, key_of
from .capture import CaseLog

router = APIRouter(prefix="/admin", tags=["admin"], responses=ERRORS, dependencies=BEARER)
YAML = "application/yaml"
OFFER = Offer(
    title="Download as a case",
    warning=(
        "The file holds this conversation's text: what the user wrote, the replies and the tools' "
        "results. In your project's cases folder it will enter the repository, where erasing the "
        "user does not reach it. Read it before you commit it."
    ),
    route="admin/cases",
    suffix=".yaml",
)


class EvalsFeature(Feature):
    def __init__(self, server: Server) -> None:
        self._server = server

    def routes(self, app: FastAPI) -> None:
        app.state.console.offers.append(OFFER)
        app.include_router(router)

    def ready(self) -> None:
        bridge_to(self._server.agent.adapter.framework)

    async def prepare(self, session: HeldSession, prepared: Prepared) -> Prepared:
        features: list[Feature] = []
        for feature in prepared.features:
            features.append(feature)
            if isinstance(feature, Capture) and feature.keeps_text:
                features.append(CaseLog(prepared, feature))
        return replace(prepared, features=features)


@router.get(
    "/cases/{session_id:path}",
    dependencies=FOR_OPERATORS,
    response_class=Response,
    responses={200: {"content": {YAML: {}}}},
)
async def download_case(request: Request, session_id: str, user: str = LOCAL_USER) -> Response:
    """The conversation as a file for tests/cases/."""
    from .saving import write_case  # not at start-up

    session = await server_of(request).sessions.read(key_of(user, session_id))
    text = await write_case(session, request.app.state.console.lifetime)
    headers = PRIVATE | {"Content-Disposition": 'attachment; filename="case.yaml"'}
    return Response(text, 200, headers, YAML)
