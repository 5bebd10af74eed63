"""Whether a request has run before.

A session keeps the keys of the requests that it has answered. The OpenAI SDKs resend a request with
no key, but say that it is a retry, so for those a request's digest stands in as its key.
"""

import secrets
from dataclasses import dataclass

from ..core.errors import ApiError
from ..sessions.formats import Head, digest
from ..stores.contract import POINTERS, Key
from .pointers import ALIAS
from .service import Service

REMEMBERED = 4096


class UnsafeRetryError(ApiError):
    def __init__(self) -> None:
        message = (
            "This is an automatic retry, and the first attempt may have run, so it was refused. "
            "Send the request again if running it twice does no harm."
        )
        super().__init__("unsafe_retry", message, 409)


@dataclass(frozen=True)
class Sent:
    """A request, as far as it is told from others."""

    digest: str
    key: str | None = None
    """The digest of its client's key."""
    is_retry: bool = False

    @property
    def idempotency(self) -> tuple[str, str]:
        return self.key or self.digest, self.digest

    @property
    def may_repeat(self) -> bool:
        """False for a request that must run even if the same words were sent before."""
        return self.is_retry or self.key is not None

    def ran_in(self, head: Head) -> bool:
        key, asked = self.idempotency
        return self.may_repeat and head.idempotency.get(key, ("", 0))[0] == asked

    def answered_by(self, head: Head, follows_tip: bool = False) -> int | None:
        """The turn that had its key. `follows_tip`: nothing in it says which turn it follows."""
        key = self.idempotency[0]
        if not self.may_repeat:  # the same words, sent again on purpose
            head.idempotency.pop(key, None)
            for unsaved in (head.running, head.last_error and head.last_error.attempt):
                if unsaved:
                    unsaved.key = None  # or a background turn would get that one's error
        _, turn = head.idempotency.get(key, ("", None))
        if turn and not self.key and follows_tip and turn != head.tip:
            raise UnsafeRetryError  # that may have been this request, or an earlier one like it
        return turn


class Retries:
    """Sends a request that names no session to that of its first attempt."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._went_to: dict[Key, str] = {}
        """For requests with no key, which are too many to store."""

    async def session_for(
        self, user: str, sent: Sent, scope: str, found: str | None, is_sure: bool
    ) -> str:
        """`found` has its history. Unless `is_sure`, an earlier attempt may have found another."""
        name = Key(user, f"sent:{digest(f'{sent.key} {sent.digest} {scope}')}", POINTERS)
        if sent.key:
            own = {ALIAS: [found or digest(f"chat {sent.key} {sent.digest}"), 0]}
            claim = await self._service.sessions.values.update(name, lambda was: was or own)
            return str((claim or own)[ALIAS][0])
        if sent.is_retry:
            first = self._went_to.get(name)
            # Where callers are not told apart, the same words may have been someone else's.
            if first and (first == found or self._service.settings.auth != "none"):
                return first
            if found and is_sure:
                return found
            raise UnsafeRetryError
        self._went_to.pop(name, None)
        self._went_to[name] = found or secrets.token_hex(12)
        if len(self._went_to) > REMEMBERED:
            del self._went_to[next(iter(self._went_to))]
        return self._went_to[name]
