"""How many paced streams one core holds."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPException
from uuid import uuid4

import psutil

from benchmarks.model import PACED, PACED_PIECES
from benchmarks.peers.servers import Contender, family

GAP_SECONDS, LATE_SECONDS, ON_TIME = 0.01, 0.25, 0.95
STREAM_SECONDS = PACED_PIECES * GAP_SECONDS
START_SECONDS = 1
"""A longer wait for the model's call counts as lateness, or a queue would hold any load."""
STRIDE, MOST = 1.5, 256


def delays(contender: Contender) -> list[float]:
    """How late each piece of one paced stream was read."""
    asked, unread = time.time(), ""
    late: list[float] = []
    for text in contender.stream(str(uuid4()), f"{PACED} {GAP_SECONDS}"):
        now = time.time()
        *pieces, unread = (unread + text).split(" ")
        for written in pieces:
            due = asked + START_SECONDS + len(late) * GAP_SECONDS
            late.append(now - min(float(written), due))
    if len(late) != PACED_PIECES:
        raise RuntimeError(f"{contender.name} gave {len(late)} of {PACED_PIECES} pieces")
    return late


def holds(contender: Contender, streams: int) -> bool:
    """Streams start evenly, whether or not others have ended, at the rate that keeps so many open.

    The first lot only builds the load up. The second is judged.
    """
    start = time.monotonic()
    with ThreadPoolExecutor(2 * streams) as pool:
        started = []
        for number in range(2 * streams):
            time.sleep(max(0, start + number * STREAM_SECONDS / streams - time.monotonic()))
            started.append(pool.submit(delays, contender))
    try:
        judged = [each.result() for each in started][streams:]
    except (RuntimeError, OSError, HTTPException) as error:
        print(f"{contender.name} failed at {streams} streams: {error!r}")
        return False
    on_time = sum(delay < LATE_SECONDS for each in judged for delay in each)
    return on_time >= ON_TIME * streams * PACED_PIECES


@dataclass
class Search:
    """Strides from a guess until one load is held and one is not, then halves the gap."""

    guess: int
    held: int = 0
    failed: int | None = None

    def next_load(self) -> int | None:
        if self.failed is None:
            load = min(MOST, max(self.held + 1, round(self.held * STRIDE) or self.guess))
        elif self.held:
            load = (self.held + self.failed) // 2
        else:
            load = int(self.failed / STRIDE)
        return load if load > self.held else None

    def record(self, load: int, held: bool) -> None:
        if held:
            self.held = load
        else:
            self.failed = load


def _pin(processes: list[psutil.Process], cores: set[int]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            for thread in process.threads():
                with suppress(ProcessLookupError):
                    os.sched_setaffinity(thread.id, cores)


@contextmanager
def on_one_core(contender: Contender) -> Iterator[None]:
    """The client, the model and the other contenders keep to the other cores."""
    cores = os.sched_getaffinity(0)
    if len(cores) < 2:
        raise RuntimeError("this needs two cores: one for the server, and one for its load")
    try:
        _pin(family([os.getpid()]), cores - {max(cores)})
        _pin(family(contender.pids), {max(cores)})
        yield
    finally:
        _pin(family([os.getpid()]), cores)
