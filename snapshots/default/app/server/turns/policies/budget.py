"""AGENT_USER_DAILY_TOKENS. Tokens are charged step by step, to a count that no session holds."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace

from ...core.errors import ApiError
from ...core.steps import Step
from ...sessions.formats import Failure
from ...sessions.values import Value, Values
from ...sessions.views import HeldSession
from ...stores.contract import Key
from ..turn import Turn
from ..values import Feature, Finished, Prepared

logger = logging.getLogger(__name__)
DAY_SECONDS = 24 * 3600
FIRST_GUESS = 10_000
"""Of a model call's tokens, before the user has made one that day."""
SPENT = "You have used your tokens for today (AGENT_USER_DAILY_TOKENS). The day ends at 00:00 UTC."
PROMISED = "Your running turns may use the rest of today's tokens (AGENT_USER_DAILY_TOKENS)."


def today() -> int:
    return int(time.time() // DAY_SECONDS)


class Account:
    """One user's, in this process."""

    def __init__(self, values: Values, user: str) -> None:
        self.meters: set[Meter] = set()
        self._values, self._key = values, Key(user, "tokens", "budget")
        self._seen: Value = {}
        self._unsaved = 0
        self._writing = asyncio.Lock()
        self._lock = threading.Lock()

    @property
    def spent(self) -> int:
        return _count(self._seen, "tokens") + self._unsaved

    @property
    def largest_call(self) -> int:
        return _count(self._seen, "largest")

    @property
    def is_idle(self) -> bool:
        return not (self.meters or self._unsaved or self._writing.locked())

    def charge(self, tokens: int) -> None:
        """From any thread."""
        with self._lock:
            self._unsaved += tokens

    async def read(self) -> None:
        """Learn what other replicas have charged."""
        async with self._writing:
            self._seen = await self._values.get(self._key) or {}

    async def save(self, largest_call: int) -> None:
        def add(old: Value | None) -> Value:
            largest = max(largest_call, _count(old, "largest"))
            return {"day": today(), "tokens": _count(old, "tokens") + tokens, "largest": largest}

        async with self._writing:
            if tokens := self._unsaved:
                midnight = (today() + 1) * DAY_SECONDS * 1_000_000
                try:
                    self._seen = await self._values.update(self._key, add, midnight) or {}
                    self.charge(-tokens)
                except ApiError as error:  # they go with the user's next charge
                    logger.warning("a user's tokens were not charged yet: %s", error.code)


def _count(value: Value | None, name: str) -> int:
    return int(value[name]) if value and value["day"] == today() else 0


class Meter(Feature):
    """One turn's. `guess` stands for a model call whose tokens are not known."""

    def __init__(self, budget: "Budget", account: Account, turn: Turn) -> None:
        self.account, self.user = account, turn.key.user
        self.guess = self.largest_call = 0
        self._budget, self._turn = budget, turn
        self._loop = asyncio.get_running_loop()
        self._calls: list[Step] = []
        self._charged = 0
        self._lock = threading.Lock()

    def before_step(self, step: Step) -> None:
        if self._charge():
            self._loop.call_soon_threadsafe(self._budget.save_soon, self)
        if step.kind == "model":
            if self.account.spent >= self._budget.limit:
                self._turn.stop_soon(_exceeded())  # frameworks swallow exceptions
                raise _exceeded()
            self._calls.append(step)

    async def before_commit(self, session: HeldSession, finished: Finished) -> None:
        await self.settle()

    async def settle(self) -> None:
        """Before the client hears of the end, since its next request may go to another replica."""
        self._charge()
        await asyncio.shield(self._budget.save_soon(self))

    def close(self) -> None:
        self._charge()
        self.account.meters.discard(self)
        self._budget.save_soon(self)

    def _charge(self) -> bool:
        with self._lock:
            live = [step for step in self._calls if not step.replayed]
            used = [step.usage.input_tokens + step.usage.output_tokens for step in live]
            self.largest_call = max(used, default=0)
            # A provider bills a call that is cut off, and never says for how much.
            is_cut = self._turn.outcome in ("cancelled", "turn_timeout") and used[-1:] == [0]
            owed = max(0, sum(used) + self.guess * is_cut - self._charged)
            self._charged += owed
        self.account.charge(owed)
        return bool(owed)


class Budget(Feature):
    def __init__(self, limit: int, values: Values) -> None:
        self.limit, self._values = limit, values
        self._accounts: dict[str, Account] = {}
        self._meters: dict[Turn, Meter] = {}
        self._saving: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            await asyncio.gather(*self._saving)

    async def prepare(self, session: HeldSession, prepared: Prepared) -> Prepared:
        turn = prepared.turn
        meter = self._meters.get(turn) or await self._admit(turn)
        return replace(prepared, features=[meter, *prepared.features])

    async def _admit(self, turn: Turn) -> Meter:
        user = turn.key.user
        account = self._accounts.setdefault(user, Account(self._values, user))
        meter = self._meters[turn] = Meter(self, account, turn)
        account.meters.add(meter)
        await account.read()
        usual = account.largest_call or min(FIRST_GUESS, self.limit // 8 + 1)
        if not turn.began:  # or another process has let it in
            self._check_room(account)
        meter.guess = max(usual, len(turn.record.prompt or "") // 4)
        return meter

    def _check_room(self, account: Account) -> None:
        """Turns that begin together would each make a call before any is charged."""
        if account.spent >= self.limit:
            raise _exceeded()
        if account.spent + sum(each.guess for each in account.meters) >= self.limit:
            raise ApiError("budget_exceeded", f"{PROMISED} Try again when they have ended.")

    async def before_failure(
        self, session: HeldSession, turn: Turn | None, failure: Failure
    ) -> None:
        if turn and (meter := self._meters.get(turn)):
            await meter.settle()

    @contextmanager
    def around_turn(self, turn: Turn) -> Iterator[None]:
        try:
            yield
        finally:
            if meter := self._meters.pop(turn, None):
                meter.close()

    def save_soon(self, meter: Meter) -> asyncio.Task[None]:
        async def save() -> None:
            await meter.account.save(meter.largest_call)
            if (account := self._accounts.get(meter.user)) and account.is_idle:
                del self._accounts[meter.user]

        self._saving.add(task := asyncio.create_task(save()))
        task.add_done_callback(self._saving.discard)
        return task


def _exceeded() -> ApiError:
    return ApiError("budget_exceeded", SPENT, retry_after=int(-time.time() % DAY_SECONDS) + 1)
