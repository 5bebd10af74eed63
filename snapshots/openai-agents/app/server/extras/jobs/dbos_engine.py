"""All use of DBOS, which fires ticks and retries deliveries. It is given only random ids.

Every method blocks. DBOS has an event loop of its own, since it would replace the executor of ours.
"""

import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from dbos import DBOS, DBOSPortableJSONSerializer
from sqlalchemy.exc import DBAPIError

from ...core.errors import StartupError
from .dbos_database import Database
from .timetable import Timetable

VERSION = "1"
"""DBOS leaves the work of any other version undone, so each workflow stays one step."""
QUEUE = "agent_webhooks"
ENDED = ["SUCCESS", "ERROR", "CANCELLED"]
KEPT = timedelta(hours=2)
"""An ended workflow's row keeps its id from running again."""
BATCH = 500
IDS_ONLY: dict[str, Any] = {"load_input": False, "load_output": False}
RETRIED: dict[str, Any] = {"retries_allowed": True, "max_attempts": 1000}
Perform = Callable[..., Awaitable[bool]]
"""Takes a duty's name and its arguments. False asks to be called again later."""


class NotYetError(Exception):
    pass


class Engine:
    perform: Perform
    """Of the process's one engine."""

    def __init__(self, url: str, executor: str, perform: Perform) -> None:
        logger = logging.getLogger("dbos")
        if not logger.handlers:  # or DBOS adds one, and keeps its records from the application's
            logger.addHandler(logging.NullHandler())
        try:
            self._database = Database(url)
            self._launch(executor, perform)
        except (DBAPIError, OSError) as error:
            raise StartupError(
                "Cannot open the database of schedules and webhooks (AGENT_JOBS_URL, or else the "
                f"store's): {getattr(error, 'orig', error)}"
            ) from None

    def _launch(self, executor: str, perform: Perform) -> None:
        DBOS(
            config={
                "name": "agent-server",
                "application_version": VERSION,
                "executor_id": executor,
                "system_database_engine": self._database.engine,
                "dbos_system_schema": self._database.schema,
                "use_listen_notify": False,  # which a pooler does not pass on
                "serializer": DBOSPortableJSONSerializer(),
                "max_executor_threads": 4,
                "log_level": logging.getLevelName(logging.getLogger("dbos").level or logging.ERROR),
            }
        )
        if DBOS.executor_id != executor:
            self._database.close()
            raise StartupError(
                "Schedules and webhooks need DBOS, of which a process has one, and this process "
                "uses it already. Run this server in a process of its own."
            )
        Engine.perform = perform
        try:
            DBOS.launch()
            DBOS.register_queue(QUEUE, worker_concurrency=1000)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """What is under way stays pending, for `recover`."""
        DBOS.destroy()
        self._database.close()

    def schedules(self) -> dict[str, datetime | None]:
        """When each last fired."""
        fired = {each["schedule_name"]: each["last_fired_at"] for each in DBOS.list_schedules()}
        return {name: datetime.fromisoformat(at) if at else None for name, at in fired.items()}

    def add_schedules(self, tables: Mapping[str, Timetable]) -> None:
        DBOS.apply_schedules(
            [
                {
                    "schedule_name": name,
                    "workflow_fn": _tick,
                    "schedule": table.cron,
                    "cron_timezone": table.timezone,
                    "context": name,
                }
                for name, table in tables.items()
            ]
        )

    def remove_schedule(self, name: str) -> None:
        DBOS.delete_schedule(name)

    def catch_up(self, name: str, first: datetime, end: datetime) -> None:
        DBOS.backfill_schedule(name, first - timedelta(seconds=1), end)

    def deliver(self, event_ids: Iterable[str]) -> None:
        """An id that it has already is passed over."""
        for event_id in event_ids:
            DBOS.enqueue_workflow_with_options(
                {"workflow_name": "agent_deliver", "queue_name": QUEUE, "workflow_id": event_id},
                event_id,
            )
        DBOS.wake_queue(QUEUE)

    def have_ended(self, ids: list[str]) -> dict[str, bool]:
        """For those that it knows."""
        batches = (ids[start : start + BATCH] for start in range(0, len(ids), BATCH))
        found = (DBOS.list_workflows(workflow_ids=batch, **IDS_ONLY) for batch in batches)
        return {each.workflow_id: each.status in ENDED for batch in found for each in batch}

    def executors_at_work(self) -> set[str]:
        pending = DBOS.list_workflows(status="PENDING", **IDS_ONLY)
        return {each.executor_id for each in pending if each.executor_id}

    def recover(self, executor: str) -> None:
        DBOS.recover_workflows([executor])

    def prune(self) -> None:
        old = (datetime.now(UTC) - KEPT).isoformat()
        while rows := DBOS.list_workflows(
            status=ENDED, completed_before=old, limit=BATCH, **IDS_ONLY
        ):
            DBOS.delete_workflows([each.workflow_id for each in rows])


@DBOS.workflow(name="agent_tick", max_recovery_attempts=None)
async def _tick(at: datetime | str, schedule_id: str) -> None:
    await _start_turn(schedule_id, str(at))


@DBOS.step(name="agent_start_turn", max_interval_seconds=15, **RETRIED)
async def _start_turn(schedule_id: str, at: str) -> None:
    if not await Engine.perform("tick", schedule_id, at):
        raise NotYetError


@DBOS.workflow(name="agent_deliver", max_recovery_attempts=None)
async def _deliver(event_id: str) -> None:
    await _post(event_id)


@DBOS.step(name="agent_post", max_interval_seconds=600, **RETRIED)
async def _post(event_id: str) -> None:
    if not await Engine.perform("deliver", event_id):
        raise NotYetError
