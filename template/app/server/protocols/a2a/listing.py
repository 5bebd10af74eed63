"""Lists a caller's tasks, latest change first."""

from collections.abc import AsyncIterator
from contextlib import suppress

from a2a.types import ListTasksRequest, ListTasksResponse
from a2a.utils import task as paging
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE
from a2a.utils.errors import InvalidParamsError

from ...core.errors import ApiError, StoreUnavailableError
from ...sessions.formats import Head, decode
from ...stores.contract import Key
from ...web.requests import checked_session_id
from ...web.server import Server
from . import replies
from .tasks import SAVED, Context, Exchange, failures

HEADS = 500


async def page(server: Server, user: str, asked: ListTasksRequest) -> ListTasksResponse:
    size = asked.page_size if asked.HasField("page_size") else DEFAULT_LIST_TASKS_PAGE_SIZE
    paging.validate_page_size(size)
    paging.validate_history_length(asked)
    cursor = paging.decode_list_tasks_cursor(asked.page_token)
    if asked.page_token and not cursor:
        raise InvalidParamsError("pageToken: pass the nextPageToken of an earlier page.")
    since = asked.status_timestamp_after.ToMicroseconds()
    found: list[Exchange] = []
    total = 0
    heads = [each async for each in _heads(server, user, asked.context_id)]
    for key, head in sorted(heads, key=lambda each: _changed_at(each[1]), reverse=True):
        is_full = len(found) > size and found[size].at > _changed_at(head)
        if is_full and not (asked.status or since or head.running or failures(head)):
            total += head.notes.get(SAVED, 0)  # which spares reading its records
        elif _changed_at(head) >= since:
            tasks = [each for each in await _tasks(server, key) if each.at >= since]
            tasks = [each for each in tasks if asked.status in (0, each.state)]
            total += len(tasks)
            found += [each for each in tasks if not cursor or _place(each) < cursor.sort_key()]
            found = sorted(found, key=_place, reverse=True)[: size + 1]
    reply = ListTasksResponse(page_size=size, total_size=total)
    for exchange in found[:size]:
        task = await replies.task(server.sessions, exchange, asked.include_artifacts)
        reply.tasks.append(paging.apply_history_length(task, asked))
    if len(found) > size:
        last = paging.ListTasksCursor(*_place(found[size - 1])[1:])
        reply.next_page_token = paging.encode_list_tasks_cursor(last)
    return reply


async def _heads(server: Server, user: str, context_id: str) -> AsyncIterator[tuple[Key, Head]]:
    """Of the sessions that may have tasks."""
    if context_id:
        if session := await server.sessions.find(Key(user, checked_session_id(context_id))):
            yield session.key, session.head
        return
    before = None
    while rows := await server.store.page(user, HEADS, before):
        for row in rows:
            with suppress(ApiError):  # one damaged session must not hide the rest
                head = decode(Head, row.head)
                if head.notes.get(SAVED) or head.running or failures(head):
                    yield Key(user, row.session_id), head
        before = rows[-1][:2]


async def _tasks(server: Server, key: Key) -> list[Exchange]:
    try:
        context = await Context.read(server.watcher, key)
        return await context.tasks() if context else []
    except StoreUnavailableError:
        raise
    except ApiError:  # damaged, or just deleted
        return []


def _changed_at(head: Head) -> int:
    """No task of the session has changed later. A turn that is not saved leaves `updated_at`."""
    started = head.running.started_at if head.running else 0
    return max(head.updated_at, started, *(failure.at for failure in failures(head)))


def _place(exchange: Exchange) -> tuple[bool, int, str]:
    return paging.ListTasksCursor(exchange.at * 1000, exchange.address.id).sort_key()
