"""Lets recorded steps begin and end in the order that they first did, and new ones after them."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from itertools import takewhile

from .entries import Entries, Recorded
from .errors import DivergedError, not_reached
from .waiting import settle, wait

TICK_SECONDS = 0.1
"""Waits are counted in these, so that time in which the event loop was held up does not count."""
MODEL_PATIENCE = 2
"""Seconds. A model call that is passed over can still be replayed, out of order."""
TOOL_PATIENCE = 3, 60
"""The least and the most. Code between steps runs again, and takes about as long as it did."""


class Order:
    def __init__(
        self,
        entries: Entries,
        is_repeatable: Callable[[Recorded], bool],
        check: Callable[[], None],
        fail: Callable[[DivergedError], Exception],
    ) -> None:
        self._entries, self._lock = entries, entries.lock
        self._is_repeatable, self._check, self._fail = is_repeatable, check, fail
        steps = sorted(entries.steps.values(), key=lambda step: step.start)
        moments = {at: step for step in steps if step.kind != "failure" for at in step.moments}
        self._pending = OrderedDict(sorted(moments.items()))
        self._unclaimed: dict[tuple[str, str, int | None], list[Recorded]] = defaultdict(list)
        for step in steps:
            self._unclaimed[step.kind, step.name, step.parent].append(step)
        self._moved: Future[None] = Future()
        self._latest: Recorded | None = None

    def claim(
        self, kind: str, name: str, parent: int | None, likeness: Callable[[Recorded], int]
    ) -> Recorded | None:
        """The earliest of the recorded steps that are most alike, if any is at all."""
        with self._lock:
            steps = self._unclaimed.get((kind, name, parent), [])
            if not (best := max(steps, key=likeness, default=None)) or not likeness(best):
                return None
            steps.remove(best)
            best.is_claimed = True
            return best

    def left_out(self) -> list[Recorded]:
        """The tools that have run, and that the agent has not got to."""
        with self._lock:
            steps = dict.fromkeys(self._pending.values())
        return [step for step in steps if step.kind != "model" and not self._is_repeatable(step)]

    def has_earlier_tool(self, moment: int) -> bool:
        with self._lock:
            earlier = takewhile(lambda it: it[0] < moment, self._pending.items())
            return any(step.kind != "model" for _, step in earlier)

    def has_later(self, moment: int) -> bool:
        with self._lock:
            return next(reversed(self._pending), 0) > moment

    async def reach(self, moment: int | None = None, give_up: float | None = None) -> bool:
        """Wait until that moment is next, or with none until all have passed. False if nothing
        has moved for `give_up` seconds."""
        ticks, has_waited = 0, False
        while self._entries.home.goes_on:
            with self._lock:
                first, moved = next(iter(self._pending), None), self._moved
                if first in (None, moment) or not (moment is None or moment in self._pending):
                    break
            has_waited = True
            ticks = 0 if await wait(moved, TICK_SECONDS) else ticks + 1
            if give_up and ticks * TICK_SECONDS >= give_up:
                self.leave([])  # which is progress, for the others that wait
                return False
            if ticks:
                self._check()
                self._if_stuck(ticks * TICK_SECONDS)
        step = self._pending.get(moment or 0)
        has_overlapped = step and moment == step.end and self._latest is not step
        if (has_waited or step) and self._entries.home.goes_on:
            await settle(fully=has_waited or bool(has_overlapped))
        return True

    def leave(self, moments: Iterable[int]) -> None:
        with self._lock:
            for moment in moments:
                self._latest = self._pending.pop(moment, self._latest)
            moved, self._moved = self._moved, Future()
        moved.set_result(None)

    def _if_stuck(self, seconds: float) -> None:
        with self._lock:
            if not (first := next(iter(self._pending.values()), None)):
                return
            if first.kind == "model":
                if seconds >= MODEL_PATIENCE:
                    rest = [*self._pending.items()]
                    gone = takewhile(lambda it: it[1] is first or _is_missing(it[1]), rest)
                    self.leave([moment for moment, _ in gone])
                return
            least, most = TOOL_PATIENCE
            if first.is_claimed or seconds < min(least + 2 * first.seconds, most):
                return
            if ran := self.left_out():
                raise self._fail(not_reached(ran[0].name))
            tools = {step for step in self._pending.values() if step.kind != "model"}
            for step in tools:
                step.is_dropped = True
                if not step.is_claimed:
                    self._unclaimed[step.kind, step.name, step.parent].remove(step)
            self._entries.add(dropped=[step.start for step in tools])
            self.leave([*self._pending])


def _is_missing(step: Recorded) -> bool:
    return step.kind == "model" and not step.is_claimed
