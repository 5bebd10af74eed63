"""Tells the owner's one address how each turn ended, as Standard Webhooks.

An event is written with its turn, and stays in the session's head until DBOS has delivered it.
"""

import asyncio
import base64
import json
import logging
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NamedTuple

import httpx2
from pydantic import SecretStr
from standardwebhooks import Webhook

from ...core.errors import ApiError, NoSessionError
from ...core.settings import EnvSettings, load_settings
from ...sessions.formats import Failure, Head
from ...sessions.transcript import iso_time
from ...sessions.views import HeldSession, Session, now
from ...stores.contract import Key
from ...turns.turn import Turn
from ...turns.values import Feature, Finished
from ...web.server import Server
from .directory import Directory
from .dispatcher import Dispatcher

if TYPE_CHECKING:
    from .dbos_engine import Engine

logger = logging.getLogger(__name__)
TAG = NOTE = "webhooks"
ATTEMPT_SECONDS = 15
GIVE_UP_SECONDS = 3 * 24 * 3600
AT_ONCE = 20
SECRET_BYTES = 24


class WebhookSettings(EnvSettings):
    webhook_url: SecretStr | None = None
    webhook_secret: SecretStr | None = None


class Receiver(NamedTuple):
    url: httpx2.URL
    signer: Webhook


def load_receiver() -> Receiver | None:
    settings = load_settings(WebhookSettings)
    if not settings.webhook_url:
        return None
    url, key = httpx2.URL(), b""
    with suppress(httpx2.InvalidURL):
        url = httpx2.URL(settings.webhook_url.get_secret_value().strip())
    if url.scheme not in ("http", "https") or not url.host:
        raise SystemExit("Bad setting AGENT_WEBHOOK_URL: give one such as https://example.com/hook")
    secret = settings.webhook_secret.get_secret_value().strip() if settings.webhook_secret else ""
    with suppress(ValueError):
        encoded = secret.removeprefix("whsec_")
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    if len(key) < SECRET_BYTES:
        raise SystemExit(
            f"Bad setting AGENT_WEBHOOK_SECRET: AGENT_WEBHOOK_URL needs one of {SECRET_BYTES} bytes "
            "or more, in base64. Make it with: echo whsec_$(openssl rand -base64 32)"
        )
    return Receiver(url, Webhook(key))


class Webhooks(Feature):
    def __init__(self, server: Server, dispatcher: Dispatcher, receiver: Receiver) -> None:
        self._server, self._sessions = server, server.sessions
        self._dispatcher, self._receiver = dispatcher, receiver
        self._directory = Directory(server.sessions, TAG)
        self._marked: dict[Turn, str] = {}
        """The event of each turn that is about to end."""
        self._ended: set[str] = set()
        """Events that the last sweep found delivered, and perhaps could not take out."""
        self._handing_over: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        self._room = asyncio.Semaphore(AT_ONCE)
        async with httpx2.AsyncClient(timeout=None) as self._client:
            yield

    @contextmanager
    def around_turn(self, turn: Turn) -> Iterator[None]:
        try:
            yield
        finally:
            if (event_id := self._marked.pop(turn, "")) and (engine := self._dispatcher.engine):
                task = asyncio.create_task(_hand_over(engine, event_id))
                self._handing_over.add(task)
                task.add_done_callback(self._handing_over.discard)

    async def before_commit(self, session: HeldSession, finished: Finished) -> None:
        if finished.prepared.request.save:
            record = finished.record
            kind = "turn.paused" if record.paused else "turn.completed"
            self._mark(session.head, finished.prepared.turn, kind, {"turn": record.turn})

    async def before_failure(
        self, session: HeldSession, turn: Turn | None, failure: Failure
    ) -> bool:
        data = {"turn": failure.attempt.turn, "code": failure.code}
        self._mark(session.head, turn, "turn.failed", data)
        return True

    async def is_needed(self) -> bool:
        return True

    async def sweep(self, engine: "Engine") -> int:
        await self._notice_interrupted()
        waiting = {it.key: _events(it.head) for it in await self._directory.everything()}
        owners = {name: it["by"] for events in waiting.values() for name, it in events.items()}
        known = await asyncio.to_thread(engine.have_ended, list(owners))
        # A living replica hands over its own, perhaps to a DBOS file that only it has.
        others = set(owners.values()) - {self._dispatcher.executor, ""}
        alive = {it for it in others if await self._dispatcher.is_alive(it)}
        if new := [name for name, by in owners.items() if name not in known and by not in alive]:
            await asyncio.to_thread(engine.deliver, new)
        self._ended = {name for name, has_ended in known.items() if has_ended}
        for key, events in waiting.items():
            if not self._ended.isdisjoint(events):
                await self._clear(key)
        return len(owners)

    async def perform(self, subject: str, /, *more: str) -> bool:
        async with self._room:
            key = await self._directory.locate(subject)
            session = await self._sessions.find(key) if key else None
            if session and (event := _events(session.head).get(subject)):
                return await self._deliver(subject, event, session)
        return True  # it was erased or delivered, or its write did not land

    async def _notice_interrupted(self) -> None:
        """A turn whose process died is otherwise noted as failed only when someone asks."""
        old = now() - self._server.settings.lease_seconds * 1e6
        async for each in Directory(self._sessions, "status:running").scan():
            if each.head.running and each.head.running.started_at < old:
                with suppress(NoSessionError):
                    await self._server.watcher.look(each.key)

    def _mark(self, head: Head, turn: Turn | None, kind: str, data: dict[str, Any]) -> None:
        event_id = f"msg_{secrets.token_hex(12)}"
        event = {"type": kind, "at": now(), "by": self._dispatcher.executor, "data": data}
        events = _events(head) | {event_id: event}
        if turn:
            events.pop(self._marked.get(turn, ""), None)  # of a commit that failed
            self._marked[turn] = event_id
        self._keep(head, events)

    def _keep(self, head: Head, events: dict[str, Any]) -> None:
        head.notes[NOTE] = {name: it for name, it in events.items() if name not in self._ended}
        head.tag(TAG, bool(head.notes[NOTE]))

    async def _clear(self, key: Key) -> None:
        """If a turn has the session, that turn's write does it."""
        with suppress(ApiError):
            async with self._directory.held_if_idle(key) as session:
                if session and (events := _events(session.head)):
                    self._keep(session.head, events)
                    await session.annotate(release=True, notes=session.head.notes)

    async def _deliver(self, event_id: str, event: dict[str, Any], session: Session) -> bool:
        key, agent = session.key, self._server.turns.roster.owner(session.head)
        data = {"user": key.user, "session_id": key.session_id, "agent": agent} | event["data"]
        body = json.dumps({"type": event["type"], "timestamp": iso_time(event["at"]), "data": data})
        if not (problem := await self._post(event_id, body)):
            return True
        gives_up = now() - event["at"] > GIVE_UP_SECONDS * 1e6
        outcome = "is given up" if gives_up else "will be sent again"
        logger.warning("webhook=%s %s: %s", event_id, outcome, problem)
        return bool(gives_up)

    async def _post(self, event_id: str, body: str) -> str | None:
        """What went wrong. It names no address, which may hold a token."""
        url, signer = self._receiver
        at = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": event_id,
            "webhook-timestamp": str(int(at.timestamp())),
            "webhook-signature": signer.sign(event_id, at, body),
        }
        try:
            async with (
                asyncio.timeout(ATTEMPT_SECONDS),
                self._client.stream("POST", url, content=body, headers=headers) as response,
            ):
                return None if response.is_success else f"HTTP {response.status_code}"
        except (httpx2.HTTPError, TimeoutError) as error:
            return type(error).__name__


async def _hand_over(engine: "Engine", event_id: str) -> None:
    with suppress(Exception):  # the next sweep does it, or says why it cannot
        await asyncio.to_thread(engine.deliver, [event_id])


def _events(head: Head) -> dict[str, Any]:
    events: dict[str, Any] = head.notes.get(NOTE, {})
    return events
