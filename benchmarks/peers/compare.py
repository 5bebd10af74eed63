"""The three measures, each as a multiple of the best peer's."""

import json
import random
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import median
from uuid import uuid4

from benchmarks.contenders import PROMPT, Variables
from benchmarks.model import HISTORY, REPLY
from benchmarks.peers.capacity import STREAM_SECONDS, Search, delays, holds, on_one_core
from benchmarks.peers.servers import OURS, PEERS, Contender, all_running
from benchmarks.result import Result

TURNS = 5


@dataclass(frozen=True)
class Size:
    sessions: int = 6
    at_once: int = 16
    rounds: int = 3
    trials: int = 5


FULL = Size()


def _alternating(contenders: Sequence[Contender], rounds: int) -> Iterator[Contender]:
    order = random.Random(0)
    for _ in range(rounds):
        yield from order.sample(contenders, len(contenders))


def converse(contender: Contender) -> list[float]:
    """The seconds of each turn of a new session, all of which the model must then be sent."""
    session, seconds, said = str(uuid4()), [], []
    for turn in range(TURNS):
        prompt, start = f"{PROMPT} ({turn})", time.perf_counter()
        reply = "".join(contender.stream(session, prompt))
        seconds.append(time.perf_counter() - start)
        if reply != REPLY:
            raise RuntimeError(f"{contender.name} replied {reply!r}")
        said += [["user", prompt], ["assistant", REPLY]]
    seen = json.loads("".join(contender.stream(session, HISTORY)))
    if seen != said:
        raise RuntimeError(f"{contender.name} did not give the model the whole history: {seen}")
    return seconds


def _turn_milliseconds(contenders: Sequence[Contender], size: Size) -> dict[str, float]:
    seconds: dict[str, list[float]] = defaultdict(list)
    for contender in _alternating(contenders, 1 + size.sessions):
        seconds[contender.name] += converse(contender)
    return {name: 1000 * median(each[TURNS:]) for name, each in seconds.items()}  # once warm


def _stream_milliseconds(contenders: Sequence[Contender], size: Size) -> dict[str, float]:
    seconds = defaultdict(list)
    for contender in _alternating(contenders, size.rounds):
        before = contender.cpu_seconds()
        with ThreadPoolExecutor(size.at_once) as pool:
            list(pool.map(delays, [contender] * size.at_once))
        seconds[contender.name].append((contender.cpu_seconds() - before) / size.at_once)
    return {name: 1000 * median(each) for name, each in seconds.items()}


def _searches(
    contenders: Sequence[Contender], cpu: dict[str, float], size: Size
) -> dict[str, Search]:
    searches = {name: Search(round(1000 * STREAM_SECONDS / each)) for name, each in cpu.items()}
    for contender in _alternating(contenders, size.trials):
        search = searches[contender.name]
        if load := search.next_load():
            with on_one_core(contender):
                search.record(load, holds(contender, load))
    return searches


def against_best(
    measure: str,
    figures: dict[str, float],
    details: dict[str, str],
    target: float,
    at_least: bool = False,
) -> Iterator[Result]:
    best = (max if at_least else min)(figures[name] for name in PEERS)
    if not best:
        raise RuntimeError(f"{measure}: every peer had 0, so the machine is too busy")
    for name, figure in figures.items():
        own = target if name in OURS.values() else None
        yield Result(f"{measure} / best peer", name, figure / best, own, details[name], at_least)


def compare(model: Variables, size: Size = FULL) -> Iterator[Result]:
    def times(measure: str, figures: dict[str, float], target: float) -> Iterator[Result]:
        details = {name: f"{each:.1f} ms" for name, each in figures.items()}
        return against_best(measure, figures, details, target)

    with all_running(model) as contenders:
        turn = _turn_milliseconds(contenders, size)
        cpu = _stream_milliseconds(contenders, size)
        yield from times("CPU for a paced stream", cpu, 0.5)
        yield from times("Turn answered at once", turn, 0.6)
        searches = _searches(contenders, cpu, size)
    details = {
        name: f"{each.held}, not {each.failed}" if each.failed else f"{each.held} or more"
        for name, each in searches.items()
    }
    held: dict[str, float] = {name: each.held for name, each in searches.items()}
    yield from against_best("Streams on one core", held, details, 2, at_least=True)
