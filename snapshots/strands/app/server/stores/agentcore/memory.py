"""Blocking calls to one AgentCore Memory, within its limits on pages, sizes and rates.

No list is filtered, since a filtered one can for a while miss events that exist.
"""

import base64
import logging
import random
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

import boto3  # type: ignore[import-untyped, unused-ignore]
from botocore.config import Config  # type: ignore[import-untyped, unused-ignore]
from botocore.exceptions import BotoCoreError, ClientError  # type: ignore[import-untyped, unused-ignore]

from ...core.errors import StoreUnavailableError

logger = logging.getLogger(__name__)
Event = dict[str, Any]
ITEM_CHARACTERS = 96_000  # the limit is 100 KB
EVENT_BYTES = 96 * ITEM_CHARACTERS // 4 * 3  # the limits are 100 items and 10 MB, after base64
THROTTLED = ("ThrottledException", "ThrottlingException", "RetryableConflictException")
THROTTLED_SECONDS = 8
NEVER_MISSING = ("list_actors", "create_event")
CLIENT = Config(
    connect_timeout=3,
    read_timeout=10,
    max_pool_connections=50,
    retries={"mode": "standard", "total_max_attempts": 2},
)


class Place(NamedTuple):
    actor: str
    session: str

    def aside(self, purpose: str) -> "Place":
        return Place(self.actor, f"{purpose}-{self.session}")


class Memory:
    def __init__(self, memory_id: str, region: str | None) -> None:
        self.client = boto3.Session(region_name=region or None).client(
            "bedrock-agentcore", config=CLIENT
        )
        self._id = memory_id

    def ping(self) -> None:
        self._call("list_actors", maxResults=1)

    def actors(self) -> list[str]:
        return [actor["actorId"] for actor in self._pages("list_actors", "actorSummaries")]

    def places(self, actor: str, implied: bool = False) -> list[Place]:
        """Without those that are aside of another. With `implied`, that other may be missing."""
        found = self._pages("list_sessions", "sessionSummaries", actorId=actor)
        ids = {session["sessionId"] for session in found}
        if implied:
            ids = {each.rpartition("-")[2] for each in ids}
        return [Place(actor, each) for each in sorted(ids) if "-" not in each]

    def events(self, place: Place, *, payloads: bool) -> Iterator[Event]:
        """In no order."""
        return self._pages("list_events", "events", **_at(place), includePayloads=payloads)

    def get(self, place: Place, event_id: str) -> Event | None:
        event: Event | None = self._call("get_event", **_at(place), eventId=event_id).get("event")
        return event

    def create(self, place: Place, data: bytes, **labels: str) -> str:
        text = base64.b64encode(data).decode()
        starts = range(0, len(text) or 1, ITEM_CHARACTERS)
        # boto3 adds a clientToken, so its own retry makes no second event.
        reply = self._call(
            "create_event",
            **_at(place),
            eventTimestamp=datetime.now(UTC),
            payload=[{"blob": text[start : start + ITEM_CHARACTERS]} for start in starts],
            metadata={name: {"stringValue": value} for name, value in labels.items()},
            extractionMode="SKIP",
        )
        return str(reply["event"]["eventId"])

    def delete(self, place: Place, event_ids: Iterable[str]) -> None:
        for event_id in event_ids:
            self._call("delete_event", **_at(place), eventId=event_id)

    def _pages(self, operation: str, field: str, **arguments: Any) -> Iterator[Any]:
        while True:
            page = self._call(operation, maxResults=100, **arguments)
            yield from page.get(field, [])
            if not page.get("nextToken"):
                return
            arguments["nextToken"] = page["nextToken"]

    def _call(self, operation: str, **arguments: Any) -> dict[str, Any]:
        """The reply, which is empty if the actor, session or event does not exist."""
        deadline = time.monotonic() + THROTTLED_SECONDS
        while True:
            try:
                return dict(getattr(self.client, operation)(memoryId=self._id, **arguments))
            except (BotoCoreError, ClientError) as error:
                code = error.response["Error"].get("Code") if isinstance(error, ClientError) else ""
                if code == "ResourceNotFoundException" and operation not in NEVER_MISSING:
                    self.ping()  # a Memory that is gone must not pass for an empty session
                    return {}
                if code not in THROTTLED or time.monotonic() > deadline:
                    logger.warning("AgentCore Memory failed: %s", code or type(error).__name__)
                    raise StoreUnavailableError from error
            time.sleep(random.uniform(0.1, 0.4))


def payload(event: Event) -> bytes:
    """What `create` was given, or nothing if the event is damaged."""
    try:
        return base64.b64decode("".join(item["blob"] for item in event["payload"]))
    except (ValueError, LookupError, TypeError):
        return b""


def label(event: Event, name: str) -> str:
    return str(event.get("metadata", {}).get(name, {}).get("stringValue", ""))


def _at(place: Place) -> dict[str, Any]:
    return {"actorId": place.actor, "sessionId": place.session}
