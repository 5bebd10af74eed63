"""Counts tokens and cost by day, user and agent. They are written in batches, after the replies."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import partial
from typing import Any

from ...providers.prices import cost_usd
from ...sessions.formats import digest
from ...sessions.repository import Dependent
from ...sessions.values import Value, Values, parse
from ...stores.contract import Key, Listed, Store
from .formats import StoredStep

logger = logging.getLogger(__name__)
NOBODY, SPACE = "", "usage"
"""All are kept under one name, so that they can be listed. No user has this one."""
FLUSH_SECONDS = 5
PAGE = 500
COUNTS = (
    *("turns", "failed_turns", "model_calls", "unpriced_calls"),
    *("input_tokens", "output_tokens", "cached_input_tokens", "reasoning_tokens"),
)
Figures = dict[str, float]


@dataclass(frozen=True)
class Spent:
    """By one turn."""

    agent: str
    session: Key | None
    """None if the turn stores nothing."""
    has_failed: bool
    calls: Sequence[StoredStep]
    has_ended: bool = True
    """False if it runs on, here or elsewhere."""


class Ledger(Dependent):
    def __init__(self, store: Store) -> None:
        self._store, self._values = store, Values(store)
        self._waiting: dict[tuple[str, str], list[Spent]] = defaultdict(list)
        self._writing = asyncio.Lock()

    def add(self, user: str, spent: Spent) -> None:
        self._waiting[datetime.now(UTC).date().isoformat(), user].append(spent)

    async def run(self, collect: Callable[[], None]) -> None:
        """Until cancelled. `collect` may add more before each batch."""
        while True:
            await asyncio.sleep(FLUSH_SECONDS)
            collect()
            await asyncio.shield(self.flush())

    async def flush(self) -> None:
        async with self._writing:
            for day, user in list(self._waiting):
                turns = self._waiting.pop((day, user))
                try:
                    await self._write(day, user, turns)
                except Exception:
                    self._waiting[day, user] += turns
                    return logger.warning("usage could not be stored yet", exc_info=True)

    async def report(self, first: date, user: str | None, agent: str | None) -> dict[str, Any]:
        await self.flush()
        rows = []
        async for row in self._rows(int(datetime.combine(first, time(), UTC).timestamp() * 1e6)):
            value, day = parse(row.head), row.session_id.partition(" ")[0]
            if value and day >= first.isoformat() and user in (None, value["user"]):
                rows += [
                    ({"day": day, "user": value["user"] or None, "agent": name}, figures)
                    for name, figures in value["agents"].items()
                    if agent in (None, name)
                ]
        grouped = {f"{by}s": _grouped(rows, by) for by in ("day", "user", "agent")}
        grouped["days"].sort(key=lambda each: each["day"])
        return {"total": _shown(figures for _, figures in rows)} | grouped

    async def erase_user(self, user: str) -> bool:
        async with self._writing:
            for place in [place for place in self._waiting if place[1] == user]:
                del self._waiting[place]
            ids = [row.session_id async for row in self._rows(0)]
            theirs = [each for each in ids if each.endswith(digest(user))]
            for each in theirs:
                await self._values.update(Key(NOBODY, each, SPACE), lambda _: None)
        return bool(theirs)

    async def _write(self, day: str, user: str, turns: list[Spent]) -> None:
        added = await asyncio.to_thread(_by_agent, turns)
        user = user if await self._is_stored(turns) else NOBODY  # they may have just been erased
        key = Key(NOBODY, f"{day} {digest(user)}", SPACE)
        await self._values.update(key, partial(_plus, user, added))

    async def _is_stored(self, turns: list[Spent]) -> bool:
        for key in {turn.session for turn in turns}:
            if key is None or await self._store.head(key) is not None:
                return True
        return False

    async def _rows(self, since: int) -> AsyncIterator[Listed]:
        rows = await self._store.page(NOBODY, PAGE, None, SPACE)
        while rows:
            for row in rows:
                if row.updated_at < since:
                    return
                yield row
            is_last = len(rows) < PAGE
            rows = [] if is_last else await self._store.page(NOBODY, PAGE, rows[-1][:2], SPACE)


def _by_agent(turns: list[Spent]) -> dict[str, Figures]:
    found: dict[str, list[Figures]] = defaultdict(list)
    for turn in turns:
        found[turn.agent].append(
            {"turns": turn.has_ended, "failed_turns": turn.has_ended and turn.has_failed}
        )
        for call in turn.calls:
            cost = cost_usd(call)
            is_unpriced = cost is None and any(vars(call.usage).values())
            price = {"unpriced_calls": is_unpriced} | ({} if cost is None else {"cost_usd": cost})
            found[turn.agent].append({"model_calls": 1, **price, **vars(call.usage)})
    return {agent: _sum(figures) for agent, figures in found.items()}


def _plus(user: str, added: dict[str, Figures], old: Value | None) -> Value:
    agents = old["agents"] if old else {}
    sums = {name: _sum([agents.get(name, {}), more]) for name, more in added.items()}
    return {"user": user, "agents": agents | sums}


def _sum(all_figures: Iterable[Figures]) -> Figures:
    total: Figures = defaultdict(int)
    for figures in all_figures:
        for name, figure in figures.items():
            total[name] += figure
    return dict(total)


def _shown(all_figures: Iterable[Figures]) -> dict[str, Any]:
    return dict.fromkeys(COUNTS, 0) | {"cost_usd": None} | _sum(all_figures)


def _grouped(rows: list[tuple[dict[str, Any], Figures]], by: str) -> list[dict[str, Any]]:
    """Those with the most tokens first."""
    groups = defaultdict(list)
    for names, figures in rows:
        groups[names[by]].append(figures)
    found = [{by: name} | _shown(figures) for name, figures in groups.items()]
    return sorted(found, key=lambda each: -each["input_tokens"] - each["output_tokens"])
