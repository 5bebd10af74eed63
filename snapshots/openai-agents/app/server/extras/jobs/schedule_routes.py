"""Lets callers make, list and delete their own schedules."""

import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Request
from pydantic import BaseModel, ConfigDict, Field

from ...core.context import LOCAL_USER, Caller
from ...core.errors import ApiError
from ...stores.contract import Key
from ...turns.values import Feature
from ...web.auth import current_caller
from ...web.requests import named_session, read_json, validate
from ...web.routes.schemas import BEARER, ERRORS, json_body
from ...web.server import server_of
from .schedules import Schedule, Schedules

NO_USER = (
    "With AGENT_AUTH=none callers are not told apart, so nobody can own a schedule. "
    "Set AGENT_AUTH to api-key, jwt or header."
)
router = APIRouter(prefix="/schedules", tags=["schedules"], responses=ERRORS, dependencies=BEARER)


@dataclass
class ScheduleRoutes(Feature):
    schedules: Schedules

    def routes(self, app: FastAPI) -> None:
        app.state.schedules = self.schedules
        app.include_router(router)


class NewSchedule(BaseModel):
    # A misspelt `timezone` would otherwise run it at the wrong hour.
    model_config = ConfigDict(extra="forbid")

    cron: str = Field(max_length=200, examples=["30 9 * * mon-fri"])
    timezone: str = Field(default="UTC", max_length=64, examples=["Europe/Paris"])
    prompt: str = Field(max_length=100_000, examples=["List my notes"])
    session_id: str | None = Field(default=None, description="Default: a new session")
    agent: str | None = Field(default=None, examples=[None])


class ShownSchedule(BaseModel):
    id: str
    cron: str
    timezone: str
    prompt: str
    session_id: str
    agent: str
    next_at: datetime


class ScheduleList(BaseModel):
    schedules: list[ShownSchedule]


async def _user(request: Request, caller: Annotated[Caller, Depends(current_caller)]) -> str:
    if server_of(request).settings.auth == "none" and caller.user == LOCAL_USER:
        raise ApiError("forbidden", NO_USER)
    return caller.user


async def _schedules(request: Request) -> Schedules:
    schedules: Schedules = request.app.state.schedules
    return schedules


User = Annotated[str, Depends(_user)]
Stored = Annotated[Schedules, Depends(_schedules)]


@router.post("", status_code=201, openapi_extra=json_body(NewSchedule))
async def add_schedule(request: Request, user: User, schedules: Stored) -> ShownSchedule:
    """Run the prompt at each tick, as a background turn of the caller's."""
    body = validate(NewSchedule, await read_json(request))
    if not body.prompt.strip():
        raise ApiError("invalid_request", "prompt: it cannot be blank.")
    key = Key(user, named_session(request, body.session_id) or str(uuid.uuid4()))
    schedule = await schedules.add(key, body.cron, body.timezone, body.prompt, body.agent)
    return _shown(request, schedule, body.prompt)


@router.get("")
async def list_schedules(request: Request, user: User, schedules: Stored) -> ScheduleList:
    """Oldest first."""
    found = [(each, await schedules.prompt(each)) for each in await schedules.of(user)]
    return ScheduleList(schedules=[_shown(request, each, text) for each, text in found if text])


@router.delete("/{schedule_id}", status_code=204)
async def delete_schedule(schedule_id: str, user: User, schedules: Stored) -> None:
    """Its session stays, and a turn that it has begun goes on."""
    await schedules.delete(user, schedule_id)


def _shown(request: Request, schedule: Schedule, prompt: str) -> ShownSchedule:
    return ShownSchedule(
        id=schedule.id,
        cron=schedule.table.cron,
        timezone=schedule.table.timezone,
        prompt=prompt,
        session_id=schedule.key.session_id,
        agent=server_of(request).turns.roster.owner(schedule.head),
        next_at=schedule.table.after(datetime.now(UTC)),
    )
