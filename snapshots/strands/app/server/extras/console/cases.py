"""With the extra `evals`: records what a replay needs beside the steps, and hands a case out."""

import re
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from ...adapters.contract import RUN
from ...core.context import LOCAL_USER
from ...core.events import Answers
from ...core.steps import Step
from ...providers.masking import MASK
from ...turns.recordings.unsaved import UnsavedLog, outside_tools
from ...turns.values import Prepared
from ...web.requests import validate
from ...web.routes.schemas import BEARER, ERRORS
from ...web.server import server_of
from . import reading, routes
from .capture import Capture, harmless

router = APIRouter(prefix="/admin", tags=["admin"], responses=ERRORS, dependencies=BEARER)
SECRET = re.compile(r"key$|token$|secret|password|credential|cookie", re.I)
YAML = "application/yaml"


class CaseLog(UnsavedLog):
    """A job's own log comes before it, and gives the outcomes in its place."""

    def __init__(self, prepared: Prepared, capture: Capture) -> None:
        super().__init__(prepared)
        self._capture, self._has_tools = capture, False
        with harmless():
            self._given = _given(prepared)
            capture.keep_for_a_case(self._given)

    def before_step(self, step: Step) -> None:
        """Later features add the tools, so only the run has them all."""
        super().before_step(step)
        if not self._has_tools and (run := RUN.get()):
            self._has_tools = True
            with harmless():
                self._capture.keep_for_a_case(self._given | {"outside_tools": outside_tools(run)})


@router.get(
    "/sessions/{session_id:path}/case",
    dependencies=routes.FOR_OPERATORS,
    response_class=Response,
    responses={200: {"content": {YAML: {}}}},
)
async def download_case(request: Request, session_id: str, user: str = LOCAL_USER) -> Response:
    """The conversation as a file for tests/cases/."""
    if not request.scope["raw_path"].partition(b"?")[0].endswith(b"/case"):  # an id ends so
        turns = validate(routes.WhichTurns, dict(request.query_params))
        return await routes.read_any_session(request, f"{session_id}/case", turns)
    session = await server_of(request).sessions.read(routes.key_of(user, session_id))
    read = partial(reading.for_a_case, session, request.app.state.console.lifetime)
    headers = routes.PRIVATE | {"Content-Disposition": 'attachment; filename="case.yaml"'}
    return Response(await request.app.state.write_case(session, read), 200, headers, YAML)


def _given(prepared: Prepared) -> dict[str, Any]:
    request, said, pause = prepared.request, prepared.input, prepared.origin.pause
    found: dict[str, Any] = {
        "context": _without_secrets(request.context),
        "instructions": request.instructions,
        "roles": sorted(prepared.turn.caller.roles),
    }
    if not isinstance(said, Answers):
        return found | {"input": said.input}
    assert pause
    decided = [(call.tool, said.decisions[call.id]) for call in pause.approvals.values()]
    found["approvals"] = [{"tool": tool} | vars(decision) for tool, decision in decided]
    return found | {"client_results": [said.results[call.id] for call in pause.client_calls]}


def _without_secrets(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(each, key) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_secrets(each, name) for each in value]
    return MASK if isinstance(value, str) and SECRET.search(name) else value
