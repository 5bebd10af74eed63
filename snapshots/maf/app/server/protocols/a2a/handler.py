"""The protocol's operations, as the SDK calls them for both versions."""

import logging
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from typing import NoReturn

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers import RequestHandler, validate_request_params
from a2a.utils import errors
from a2a.utils.task import apply_history_length, validate_history_length

from ...conversations import cancelling, tasks
from ...conversations.deliveries import Delivery, NotWaitingError, is_anonymous
from ...conversations.tasks import Exchange
from ...core.errors import ApiError, internal_error
from ...turns.reading import Reader
from ...web.server import Server
from . import listing, messages, replies, streams

logger = logging.getLogger(__name__)
CALLER, AGENT, REQUEST_ID = "caller", "agent", "http_request_id"
BY_STATUS: dict[int, type[errors.A2AError]] = {
    400: errors.InvalidParamsError,
    404: errors.TaskNotFoundError,
    409: errors.InvalidParamsError,
    413: errors.InvalidParamsError,
    415: errors.ContentTypeNotSupportedError,
}


class Handler(RequestHandler):
    def __init__(self, server: Server) -> None:
        self._server = server

    @validate_request_params
    async def on_message_send(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> types.Task:
        with _translated(context):
            exchange, _ = await self._deliver(params, context)
            if not params.configuration.return_immediately:
                exchange = await streams.settled(self._server.watcher, exchange)
            return apply_history_length(await self._task(exchange), params.configuration)

    @validate_request_params
    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with _translated(context):
            exchange = streams.as_it_began(*await self._deliver(params, context))
            yield apply_history_length(await self._task(exchange), params.configuration)
            async for update in streams.updates(self._server, exchange):
                yield update

    @validate_request_params
    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with _translated(context):
            exchange = await self._find(params.id, context)
            if exchange.has_ended:
                raise errors.UnsupportedOperationError("The task has ended. Get it instead.")
            yield await self._task(exchange)
            async for update in streams.updates(self._server, exchange):
                yield update

    @validate_request_params
    async def on_get_task(
        self, params: types.GetTaskRequest, context: ServerCallContext
    ) -> types.Task:
        with _translated(context):
            validate_history_length(params)
            exchange = await self._find(params.id, context)
            return apply_history_length(await self._task(exchange), params)

    @validate_request_params
    async def on_list_tasks(
        self, params: types.ListTasksRequest, context: ServerCallContext
    ) -> types.ListTasksResponse:
        with _translated(context):
            if is_anonymous(self._server, context.state[CALLER]) and not params.context_id:
                raise errors.InvalidParamsError(
                    "With AGENT_AUTH=none a context's id is its only secret, so send a contextId."
                )
            user, agent = context.state[CALLER].user, context.state[AGENT]
            return await listing.page(self._server, user, agent, params)

    @validate_request_params
    async def on_cancel_task(
        self, params: types.CancelTaskRequest, context: ServerCallContext
    ) -> types.Task:
        with _translated(context):
            exchange = await self._find(params.id, context)
            if exchange.has_ended:
                raise errors.TaskNotCancelableError("The task has ended already.")
            exchange = await cancelling.cancel(self._server, exchange)
            if (
                exchange.has_ended
                and replies.state(exchange) != types.TaskState.TASK_STATE_CANCELED
            ):
                raise errors.TaskNotCancelableError("The task ended before it could be cancelled.")
            return await self._task(exchange)

    async def on_get_extended_agent_card(
        self, params: object, context: ServerCallContext
    ) -> NoReturn:
        raise errors.UnsupportedOperationError("This agent has only its public card.")

    async def _no_push(self, params: object, context: ServerCallContext) -> NoReturn:
        """It would post to addresses that callers choose."""
        raise errors.PushNotificationNotSupportedError

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push

    async def _deliver(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> tuple[Exchange, int]:
        validate_history_length(params.configuration)
        if params.configuration.HasField("task_push_notification_config"):
            raise errors.PushNotificationNotSupportedError
        letter = await messages.letter(params, context.state[AGENT], Reader(self._server.features))
        delivery = Delivery(self._server, context.state[CALLER], context.state[REQUEST_ID], letter)
        address, turn = await delivery.start()
        return await tasks.find(self._server.watcher, address), turn

    async def _task(self, exchange: Exchange) -> types.Task:
        return await replies.task(self._server.sessions, exchange)

    async def _find(self, task_id: str, context: ServerCallContext) -> Exchange:
        user, agent = context.state[CALLER].user, context.state[AGENT]
        return await tasks.find_for(self._server, user, agent, task_id)


@contextmanager
def _translated(context: ServerCallContext) -> Iterator[None]:
    """The SDK would send the client any exception's own text."""
    try:
        yield
    except errors.A2AError:
        raise
    except NotWaitingError as refused:
        raise errors.UnsupportedOperationError(refused.message) from None
    except Exception as raised:
        if not isinstance(raised, ApiError):
            logger.exception("request_id=%s failed", context.state[REQUEST_ID])
        error = raised if isinstance(raised, ApiError) else internal_error()
        kind = BY_STATUS.get(error.status, errors.InternalError)
        raise kind(error.message, {"code": error.code}) from None
