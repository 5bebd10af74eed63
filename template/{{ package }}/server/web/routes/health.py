"""Health checks. They need no credentials and say nothing about sessions."""

from fastapi import APIRouter, Request

from ..server import server_of
from .schemas import ERRORS

router = APIRouter(tags=["health"], responses=ERRORS)


@router.get("/ping")
async def ping(request: Request) -> dict[str, str | int]:
    """The process is alive. `HealthyBusy` keeps AgentCore Runtime from ending it mid-turn."""
    return {
        "status": "HealthyBusy" if server_of(request).turns.busy else "Healthy",
        "time_of_last_update": int(server_of(request).turns.changed_at),
    }


@router.get("/readiness")
async def readiness(request: Request) -> dict[str, str]:
    """The session store answers."""
    await server_of(request).store.ping()
    return {"status": "ready"}
