"""The identity provider's public keys. PyJWT's own client would block the event loop."""

import asyncio
import logging
import math
import time
from contextlib import suppress
from typing import Any

import httpx2
import jwt

from ...core.errors import ApiError
from ...core.loopback import skips_proxy

logger = logging.getLogger(__name__)
FETCH_TIMEOUT_SECONDS = 5
FETCH_INTERVAL_SECONDS = 5  # anyone can send an unknown key id
OUTAGE_SECONDS = 24 * 3600  # how long keys that are due for renewal outlive their server


class SigningKeys:
    def __init__(self, url: str, cache_seconds: float) -> None:
        self._url = url
        self._cache_seconds = cache_seconds
        self._keys: list[jwt.PyJWK] = []
        self._stale_at = self._next_fetch_at = -math.inf
        self._failing = False
        self._fetch: asyncio.Task[None] | None = None

    async def find(self, key_id: str | None) -> jwt.PyJWK | None:
        """The key, or None if the provider has no such key."""
        now, key = time.monotonic(), self._cached(key_id)
        if key and now < self._stale_at:
            return key
        if not self._fetch and now >= self._next_fetch_at:
            self._fetch = asyncio.create_task(self._renew())
        if self._fetch and not (key and self._failing):  # an outage must not slow every request
            await asyncio.shield(self._fetch)
            key = self._cached(key_id)
        if key is None and self._failing:
            message = "The keys at AGENT_JWT_JWKS_URL could not be fetched. Try again."
            raise ApiError("auth_unavailable", message)
        return key

    def _cached(self, key_id: str | None) -> jwt.PyJWK | None:
        if time.monotonic() > self._stale_at + OUTAGE_SECONDS:
            return None
        if key_id is None and len(self._keys) == 1:
            return self._keys[0]
        return next((key for key in self._keys if key.key_id == key_id), None)

    async def _renew(self) -> None:
        try:
            async with asyncio.timeout(FETCH_TIMEOUT_SECONDS):
                # Making a client reads the certificate store from disk.
                async with await asyncio.to_thread(_client, self._url) as http:
                    response = await http.get(self._url)
            self._keys = _public_keys(response.raise_for_status().json()["keys"])
            self._stale_at, self._failing = time.monotonic() + self._cache_seconds, False
        except Exception as error:
            self._failing = True
            reason: object = type(error).__name__
            if isinstance(error, httpx2.HTTPStatusError):
                reason = f"HTTP {error.response.status_code}"
            logger.warning("AGENT_JWT_JWKS_URL gave no public signing keys: %s", reason)
        finally:
            self._fetch = None
            pause = min(FETCH_INTERVAL_SECONDS, self._cache_seconds)
            self._next_fetch_at = time.monotonic() + pause


def _client(url: str) -> httpx2.AsyncClient:
    direct = httpx2.AsyncHTTPTransport() if skips_proxy(httpx2.URL(url).host) else None
    return httpx2.AsyncClient(transport=direct)


def _public_keys(entries: list[dict[str, Any]]) -> list[jwt.PyJWK]:
    keys = []
    for entry in entries:
        # A symmetric key that is published would let anyone sign.
        if entry.get("kty") in ("RSA", "EC", "OKP") and entry.get("use", "sig") == "sig":
            with suppress(jwt.PyJWTError, NotImplementedError):
                keys.append(jwt.PyJWK(entry))
    if not keys:
        raise jwt.PyJWKSetError
    return keys
