"""Finds sessions by their tags, across users. The store's index proposes, and heads decide."""

import base64
import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from ..core.errors import ApiError, StoreUnavailableError
from ..stores.contract import SESSIONS, Key, Store, is_valid_id
from ..stores.tags import Filed, Mark, Query, joined
from .formats import Head, decode

MOST_ROWS = 500
TOP = Mark(2**53)
Wanted = Iterable[str | Collection[str]]
"""Tags that are all needed. Of a collection among them, any one will do."""


class Tagged(NamedTuple):
    key: Key
    head: Head
    position: Mark
    is_readable: bool = True
    """If not, `head` is a stand-in, so that the session can still be found and deleted."""

    @property
    def cursor(self) -> str:
        return base64.b16encode(json.dumps(self.position).encode()).decode()


def position_of(cursor: str) -> Mark | None:
    """For a `Tagged.cursor` that a client has sent back."""
    if not cursor:
        return None
    with suppress(ValueError, RecursionError):
        match json.loads(base64.b16decode(cursor)):
            case [int(at), str(user), str(name)] if 0 <= at < TOP.updated_at:
                if is_valid_id(user) and is_valid_id(name):
                    return Mark(int(at), user, name)
    raise ApiError("invalid_request", "cursor: pass the `next` of an earlier page.")


async def tagged(
    store: Store, tags: Wanted, limit: int, before: Mark | None, user: str | None
) -> list[Tagged]:
    """One read of the store, but for sessions whose tags are in doubt. It settles those."""
    wanted = [list(filter(is_valid_id, [it] if isinstance(it, str) else it)) for it in tags]
    if not all(wanted) or not (user is None or is_valid_id(user)):
        return []
    query = Query(wanted, limit, before or TOP, user)
    found: list[Tagged] = []
    while len(found) < limit:
        rows, misfiled = await store.tagged(query), {}
        for row in rows:
            if (each := read(row)).key.space != SESSIONS:  # an older server's value
                misfiled[row] = ""
                continue
            if query.fits(its := each.head.tags):
                found.append(each)
            if joined(its) != row.tags:
                misfiled[row] = joined(its)
        if misfiled:
            with suppress(StoreUnavailableError):  # a full store can still be read
                await store.retag(misfiled)
        if len(rows) != query.limit:
            break
        query = query._replace(limit=min(4 * query.limit, MOST_ROWS), before=rows[-1].mark)
    return found[:limit]


async def settle(store: Store) -> None:
    """Index what older servers have written, so that no list need wait for that."""
    with suppress(StoreUnavailableError):  # lists do it too, as far as they read
        await tagged(store, ["status:"], MOST_ROWS, None, None)  # which no session has


def read(row: Filed) -> Tagged:
    key = Key.from_stored(row.mark[1:])
    with suppress(ApiError):
        return Tagged(key, decode(Head, row.head), row.mark)
    return Tagged(key, Head(title="(unreadable)"), row.mark, is_readable=False)
