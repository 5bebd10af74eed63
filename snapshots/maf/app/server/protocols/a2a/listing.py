"""Lists a caller's tasks, latest change first."""

from a2a.types import ListTasksRequest, ListTasksResponse
from a2a.utils import task as paging
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE
from a2a.utils.errors import InvalidParamsError

from ...conversations.tasks import Context, Exchange, outlines
from ...core.errors import ApiError, StoreUnavailableError
from ...stores.contract import Key
from ...web.requests import checked_session_id
from ...web.server import Server
from . import replies


async def page(
    server: Server, user: str, agent: str | None, asked: ListTasksRequest
) -> ListTasksResponse:
    size = asked.page_size if asked.HasField("page_size") else DEFAULT_LIST_TASKS_PAGE_SIZE
    paging.validate_page_size(size)
    paging.validate_history_length(asked)
    cursor = paging.decode_list_tasks_cursor(asked.page_token)
    if asked.page_token and not cursor:
        raise InvalidParamsError("pageToken: pass the nextPageToken of an earlier page.")
    since = asked.status_timestamp_after.ToMicroseconds()
    found: list[Exchange] = []
    total = 0
    named = asked.context_id and checked_session_id(asked.context_id)
    sessions = [each async for each in outlines(server, user, agent, named)]
    for key, changed_at, saved in sorted(sessions, key=lambda each: -each.changed_at):
        is_full = len(found) > size and found[size].at > changed_at
        if is_full and saved is not None and not (asked.status or since):
            total += saved  # which spares reading its records
        elif changed_at >= since:
            tasks = [each for each in await _tasks(server, key) if each.at >= since]
            tasks = [each for each in tasks if asked.status in (0, replies.state(each))]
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


async def _tasks(server: Server, key: Key) -> list[Exchange]:
    try:
        context = await Context.read(server.watcher, key)
        return await context.tasks() if context else []
    except StoreUnavailableError:
        raise
    except ApiError:  # damaged, or just deleted
        return []


def _place(exchange: Exchange) -> tuple[bool, int, str]:
    return paging.ListTasksCursor(exchange.at * 1000, exchange.address.id).sort_key()
