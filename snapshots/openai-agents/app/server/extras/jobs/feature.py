"""The extra `jobs`: background turns that outlive their process, schedules and webhooks."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI, Request

from ...sessions.formats import Failure
from ...sessions.views import HeldSession
from ...stores.shared import SharedStore
from ...turns.background import start_in_background
from ...turns.recordings.log import bridge_to
from ...turns.resumes import UNWANTED
from ...turns.turn import Turn
from ...turns.values import Feature, Prepared
from ...web.routes.schemas import BEARER, ERRORS, Accepted
from ...web.routes.sessions import Authenticated, OwnSession
from ...web.server import Server, server_of
from . import saved, scheduling
from .journal import NotResumableError
from .run import JobRun
from .scheduler import JobScheduler
from .sweeper import Sweeper

logger = logging.getLogger(__name__)
router = APIRouter(prefix="/sessions", tags=["sessions"], responses=ERRORS, dependencies=BEARER)


class JobsFeature(Feature):
    def __init__(self, server: Server) -> None:
        self._server = server

    def routes(self, app: FastAPI) -> None:
        app.include_router(router)
        for feature in scheduling.features(self._server):
            self._server.add(feature, app)

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        turns, store = self._server.turns, self._server.store
        if not (isinstance(turns, JobScheduler) and isinstance(store, SharedStore)):
            logger.warning("no other process can read this store, so a job ends with this one")
            yield
            return
        sweeping = asyncio.create_task(Sweeper(self._server, turns, store).run())
        try:
            yield
        finally:
            sweeping.cancel()
            await asyncio.wait([sweeping])

    def ready(self) -> None:
        bridge_to(self._server.agent.adapter.framework)

    async def prepare(self, session: HeldSession, prepared: Prepared) -> Prepared:
        if not isinstance(turns := self._server.turns, JobScheduler):
            return prepared
        journal = turns.journal(session.key)
        if prepared.request.save and not (journal and journal.job):
            saved.discard(session)  # a failed job's, which this turn takes the place of
        return JobRun(journal, turns.is_leaving).join(prepared) if journal else prepared

    async def before_failure(
        self, session: HeldSession, turn: Turn | None, failure: Failure
    ) -> None:
        (saved.discard if failure.code in UNWANTED else saved.unlist)(session)


@router.post("/{session_id:path}/resume", status_code=202)
async def resume_turn(request: Request, key: OwnSession, caller: Authenticated) -> Accepted:
    """Go on with the background turn in `last_error`, from its last saved step."""
    server = server_of(request)
    head, turns = (await server.watcher.look(key)).head, server.turns
    if not (isinstance(turns, JobScheduler) and head.last_error and head.kept(saved.JOB)):
        raise NotResumableError
    given = caller, key.session_id, request.state.request_id, turns.plan_again
    started = await start_in_background(turns, server.watcher, *given, None)
    return Accepted(session_id=key.session_id, turn=started.turn, status="running")
