"""Reads and writes users' memory in the store.

A store commits one key at a time, so a turn that writes takes three steps under the memory's
lease. It stores the next version as a proposal, saves its session with the proposal's token, and
accepts the proposal. Whoever finds a proposal that a crash left behind asks that session.
A delete asks first. If the session is gone all the same, its turn may have been acknowledged, and
the proposal is accepted.
"""

import asyncio
import logging
import random
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Self
from weakref import WeakValueDictionary

from ...core.errors import ApiError, LeaseLostError, StoreUnavailableError
from ...core.settings import Settings
from ...sessions.formats import Head, decode
from ...sessions.repository import Dependent
from ...sessions.views import HeldSession, now
from ...stores.cache import Cache
from ...stores.contract import Change, Key, Lease, Store, memory_key
from .items import Entry, Limits, Writes, size_of
from .versions import (
    Index,
    Parts,
    Proposal,
    changed,
    decode_part,
    encode_part,
    entries_of,
)

logger = logging.getLogger(__name__)
NOTES = "memory"
REMEMBERED_TOKENS = 32
DAY_SECONDS = 24 * 60 * 60


class UnreadableMemoryError(ApiError):
    def __init__(self) -> None:
        super().__init__(
            "memory_corrupt",
            "The user's stored memory is damaged, or from a newer server. Restore it, or erase it "
            "with DELETE /memory.",
        )


class Held:
    """A lease that ends with its block, unless a commit has ended it."""

    def __init__(self, store: Store, lease: Lease) -> None:
        self.lease = lease
        self.released = False
        self._store = store

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if not self.released:
            with suppress(StoreUnavailableError):  # it will run out by itself
                await self._store.release(self.lease)


class Storage(Dependent):
    def __init__(self, settings: Settings, limits: Limits, store: Store) -> None:
        self._store = store
        self._limits = limits
        self._patience = 2 * settings.lease_seconds + 5
        # Dated this far ahead, memory outlasts its user's sessions without a write in each turn.
        self._lead = int(min(DAY_SECONDS, (settings.retention_seconds or 1e9) / 10) * 1e6)
        self._cache: Cache[Parts] = Cache(
            settings.cache_max_sessions, settings.cache_max_bytes // 4
        )
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def read(self, user: str) -> list[Entry]:
        """One read of the store, unless the memory has changed or is due to be dated anew."""
        key = memory_key(user)
        head = await self._store.head(key)
        while head is not None:
            index = _index(head)
            unsettled = index.proposal is not None
            await self._settle(user, index)
            try:
                parts = await self._load(key, index.current)
            except UnreadableMemoryError:  # or a writer has just dropped a part
                first, head = head, await self._store.head(key)
                if head != first:
                    continue
                if not await self._drop_expired(key, index):
                    raise
                parts = await self._load(key, index.current)
            if unsettled or index.updated_at < now():
                await asyncio.shield(self._refresh(key))
            return entries_of(parts)
        self._cache.pop(key)
        return []

    @asynccontextmanager
    async def writing_with(self, session: HeldSession, writes: Writes) -> AsyncIterator[None]:
        """Save the session inside this. The writes take effect if and only if that succeeds."""
        user, token = session.key.user, secrets.token_hex(12)
        session.head.notes[NOTES] = token
        async with self._hold(user) as held:
            index = await self._settled(held.lease)
            version, new = await self._next(held.lease.key, index, writes)
            index.proposal = Proposal(
                token=token,
                session_id=session.key.session_id,
                incarnation=session.head.incarnation,
                parts=list(version),
            )
            await self._save(held, index, new, release=False)
            try:
                yield
            except ApiError:
                with suppress(ApiError):
                    # A save that got no answer may have landed.
                    await self._settle(user, index, if_gone=False)
                    if held.lease.head is None and not index.current:  # the user may be erased
                        await self._store.delete(held.lease.key)
                    else:
                        await self._save(held, index)
                raise
            try:
                _accept(index, index.proposal)
                await self._save(held, index)
                if None in writes.values():
                    with suppress(StoreUnavailableError):  # the turn is saved, and must say so
                        await self._store.scrub()
                return
            except (LeaseLostError, StoreUnavailableError):
                pass
            except ApiError:  # the user was erased just now
                return
        try:
            await self.write(user, writes, token)
        except ApiError as error:
            logger.warning("the user's next turn will settle this one's memory: %s", error.code)

    async def write(self, user: str, writes: Writes, token: str | None = None) -> None:
        """Write at once, unless the proposal with this token has been accepted already."""
        async with self._hold(user) as held:
            if token and held.lease.head is None:  # it has been erased, with the proposal
                return
            index = await self._settled(held.lease)
            new: Parts = {}
            if token not in index.accepted:
                version, new = await self._next(held.lease.key, index, writes)
                index.current = list(version)
            await self._save(held, index, new)

    async def erase(self, user: str) -> None:
        async with self._hold(user) as held:  # so a turn that is being saved is not cut in two
            await self._store.delete(held.lease.key)
            self._cache.pop(held.lease.key)
        await self._store.scrub()

    async def delete_item(self, user: str, item_id: str) -> bool:
        if found := any(entry.item.id == item_id for entry in await self.read(user)):
            await self.write(user, {item_id: None})
        await self._store.scrub()  # also for a repeat of a request that failed here
        return found

    async def before_delete(self, key: Key) -> None:
        """The session is about to be deleted, and only it knows whether its proposal counts."""
        try:
            head = await self._store.head(memory_key(key.user))
            proposal = head and _index(head).proposal
            if proposal and proposal.session_id == key.session_id:
                async with self._hold(key.user) as held:
                    if held.lease.head is not None:
                        await self._save(held, await self._settled(held.lease))
        except ApiError as error:  # damage must not make a session undeletable
            if error.code in ("store_unavailable", "busy"):
                raise

    async def _next(self, key: Key, index: Index, writes: Writes) -> tuple[Parts, Parts]:
        """The version after these writes, and those of its parts that are not stored yet."""
        parts = await self._load(key, index.current)
        version = changed(parts, writes)
        if refusal := self._limits.refusal(_usage(parts), _usage(version)):
            raise ApiError("memory_full", f"The turn was not saved. {refusal}")
        self._keep(key, version)
        return version, {name: part for name, part in version.items() if name not in parts}

    async def _settled(self, lease: Lease) -> Index:
        index = Index() if lease.head is None else _index(lease.head)
        await self._settle(lease.key.user, index)
        await self._drop_expired(lease.key, index)
        return index

    async def _drop_expired(self, key: Key, index: Index) -> bool:
        """An idle user's parts expire up to a day before the index. Returns whether any has."""
        if not (self._store.expires and _is_due_for_copy(index) and index.current):
            return False
        stored, before = await self._store.read(key, index.current), index.current
        index.current = [name for name in before if name in stored]
        return index.current != before

    async def _settle(self, user: str, index: Index, if_gone: bool = True) -> None:
        if proposal := index.proposal:
            index.proposal = None
            stored, is_saved = await self._store.head(Key(user, proposal.session_id)), if_gone
            with suppress(ApiError):  # there is no such session, or it is damaged
                head = decode(Head, stored)
                if proposal.incarnation in ("", head.incarnation):
                    is_saved = head.notes.get(NOTES) == proposal.token
            if is_saved:
                _accept(index, proposal)

    async def _refresh(self, key: Key) -> None:
        """Settle and date the index, unless a writer has it and so does both."""
        with suppress(ApiError):
            if lease := await self._store.acquire(key):
                async with Held(self._store, lease) as held:
                    if lease.head is not None:
                        await self._save(held, await self._settled(lease))

    async def _load(self, key: Key, names: list[str]) -> Parts:
        known = self._cache.get(key) or {}
        missing = [name for name in names if name not in known]
        stored = await self._store.read(key, missing) if missing else {}
        try:
            parts = {name: known.get(name) or decode_part(stored[name]) for name in names}
        except (ValueError, LookupError, TypeError):
            raise UnreadableMemoryError from None
        if missing:
            self._keep(key, parts)
        return parts

    def _keep(self, key: Key, parts: Parts) -> None:
        self._cache.put(key, parts, 2 * _usage(parts)[1])  # each item is there as bytes too

    async def _save(
        self, held: Held, index: Index, new: Parts | None = None, *, release: bool = True
    ) -> None:
        needed = {*index.current, *(index.proposal.parts if index.proposal else ())}
        drop = [name for name in index.parts if name not in needed]
        new = new or {}
        # AgentCore expires data by its age, so an active user's parts are written again each day.
        if _is_due_for_copy(index):
            old = [name for name in index.current if name not in new]
            new, index.copied_at = await self._load(held.lease.key, old) | new, now()
        index.parts, index.updated_at = sorted(needed), now() + self._lead
        put = {name: encode_part(part) for name, part in new.items()}
        change = Change(index.model_dump_json().encode(), index.updated_at, put, drop)
        await self._store.commit(held.lease, change, release=release)
        held.released = release

    @asynccontextmanager
    async def _hold(self, user: str) -> AsyncIterator[Held]:
        deadline = time.monotonic() + self._patience
        async with self._locks.setdefault(user, asyncio.Lock()):
            while (lease := await self._store.acquire(memory_key(user))) is None:
                if time.monotonic() > deadline:
                    raise ApiError("busy", "Another server is writing your memory. Try again.")
                await asyncio.sleep(random.uniform(0.005, 0.05))
            async with Held(self._store, lease) as held:
                yield held


def _index(head: bytes) -> Index:
    try:
        return Index.model_validate_json(head)
    except ValueError:
        raise UnreadableMemoryError from None


def _is_due_for_copy(index: Index) -> bool:
    return index.copied_at < now() - DAY_SECONDS * 1e6


def _accept(index: Index, proposal: Proposal) -> None:
    index.current, index.proposal = proposal.parts, None
    index.accepted = [*index.accepted, proposal.token][-REMEMBERED_TOKENS:]


def _usage(parts: Parts) -> tuple[int, int]:
    return sum(map(len, parts.values())), sum(map(size_of, parts.values()))
