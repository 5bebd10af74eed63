"""Lets callers see and erase what is kept about them."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel

from ...core.context import LOCAL_USER, Caller
from ...core.errors import ApiError
from ...core.memory import Item
from ...sessions.transcript import iso_time
from ...web.auth import current_caller
from ...web.routes.schemas import BEARER, ERRORS
from ...web.server import Server, server_of
from .storage import Storage

NO_USER = (
    "With AGENT_AUTH=none callers are not told apart, so there is no user to keep memory for. "
    "Set AGENT_AUTH to api-key, jwt or header."
)
router = APIRouter(prefix="/memory", tags=["memory"], responses=ERRORS, dependencies=BEARER)


class MemoryItem(BaseModel):
    id: str
    text: str
    value: Any
    namespace: list[str]
    key: str
    created_at: str
    updated_at: str


class MemoryItems(BaseModel):
    items: list[MemoryItem]


def is_anonymous(server: Server, caller: Caller) -> bool:
    return server.settings.auth == "none" and caller.user == LOCAL_USER


async def _user(request: Request, caller: Annotated[Caller, Depends(current_caller)]) -> str:
    if is_anonymous(server_of(request), caller):
        raise ApiError("forbidden", NO_USER)
    return caller.user


async def _storage(request: Request) -> Storage:
    storage: Storage = request.app.state.memory
    return storage


User = Annotated[str, Depends(_user)]
Stored = Annotated[Storage, Depends(_storage)]


@router.get("")
async def read_memory(user: User, storage: Stored) -> MemoryItems:
    """All that is kept about the caller, oldest first."""
    return MemoryItems(items=[_shown(entry.item) for entry in await storage.read(user)])


@router.delete("", status_code=204)
async def erase_memory(user: User, storage: Stored) -> None:
    """Erase every item. The caller's sessions stay."""
    await storage.erase(user)


# As a path, so that an empty id is a 404 and is not redirected to the route that erases all.
@router.delete("/{item_id:path}", status_code=204)
async def delete_item(item_id: str, user: User, storage: Stored) -> None:
    """Erase one item."""
    if not await storage.delete_item(user, item_id):
        raise ApiError("not_found", "Your memory has no item with this id.")


def _shown(item: Item) -> MemoryItem:
    times = {"created_at": iso_time(item.created_at), "updated_at": iso_time(item.updated_at)}
    return MemoryItem.model_validate(vars(item) | times)
