"""What one turn costs, and how long starting takes."""

import random
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from statistics import median

import psutil

from benchmarks.contenders import Client, Timing, Variables, running, usual_project
from benchmarks.model import COUNT, LONG, PACED, long_text
from benchmarks.result import Result, ratio
from tests.harness import ROOT, render
from tests.harness.projects import clean_environment, scratch_folder

STORES = {"sqlite": "SQLite", "postgres": "PostgreSQL", "redis": "Redis"}
WARM_UP, SESSIONS, TURNS, STARTS, PACED_TURNS = 4, 40, 5, 3, 8
LONG_SESSIONS, FULL_FROM, FULL_UNTIL = 2, 50, 73
"""By default the window holds at least 50 turns, and it first drops some at turn 75."""


def turns(framework: str, model: Variables) -> Iterator[Result]:
    with ExitStack() as stack:
        servers = {
            store: stack.enter_context(running(render(framework, store), model))
            for store in ("memory", *STORES)
        }
        # Two processes, so that neither baseline runs on caches that the other just warmed.
        for name in ("usual", "bare"):
            servers[name] = stack.enter_context(running(usual_project(framework), model))
        contenders: dict[str, Callable[[str], Timing]] = {
            name: Client(server).bare_turn if name == "bare" else Client(server).turn
            for name, server in servers.items()
        }
        timings: dict[str, list[Timing]] = defaultdict(list)
        order = random.Random(0)
        for session in range(-WARM_UP, SESSIONS):
            for name in order.sample(list(contenders), len(contenders)):
                measured = [contenders[name](str(session)) for _ in range(TURNS)]
                timings[name] += measured if session >= 0 else []
        full = _full_window(Client(servers["memory"]), Client(servers["usual"]))
    whole = {name: 1000 * median(t.whole for t in each) for name, each in timings.items()}
    first = {name: 1000 * median(t.first_text for t in each) for name, each in timings.items()}
    yield ratio("Turn in memory / bare", framework, whole["memory"], whole["bare"], 1.35, "ms")
    yield ratio("Turn in memory / usual", framework, whole["memory"], whole["usual"], 1.1, "ms")
    yield ratio("Turn with a full window / usual", framework, *full, 1.2, "ms")
    for store, name in STORES.items():
        yield ratio(f"Turn on {name} / bare", framework, whole[store], whole["bare"], 1.7, "ms")
    yield ratio("First text / usual", framework, first["memory"], first["usual"], 1.25, "ms")


def _full_window(ours: Client, usual: Client) -> tuple[float, float]:
    timings: dict[Client, list[float]] = {ours: [], usual: []}
    order = random.Random(0)
    for session in (f"long-{number}" for number in range(LONG_SESSIONS)):
        for turn in range(1, FULL_UNTIL + 1):
            for client in order.sample(list(timings), 2):
                seconds = client.turn(session, long_text(f"{LONG} {turn}")).whole
                timings[client] += [seconds] if turn >= FULL_FROM else []
        if {client.ask(session, COUNT) for client in timings} != {str(FULL_UNTIL + 1)}:
            raise RuntimeError("the model was not sent the same history by both")
    return 1000 * median(timings[ours]), 1000 * median(timings[usual])


def paced(framework: str, model: Variables) -> Iterator[Result]:
    with (
        running(render(framework), model) as ours,
        running(usual_project(framework), model) as usual,
    ):
        spent = dict.fromkeys((ours, usual), 0.0)
        for session in range(-1, PACED_TURNS):
            for server in spent:
                cpu = psutil.Process(server.process.pid).cpu_times
                before = sum(cpu()[:2])
                Client(server).turn(str(session), f"{PACED} 0.004")
                spent[server] += 1000 * (sum(cpu()[:2]) - before) / PACED_TURNS * (session >= 0)
    yield ratio(
        "CPU for 200 paced pieces / usual", framework, spent[ours], spent[usual], None, "ms"
    )


def _alternate(ours: Callable[[], float], base: Callable[[], float]) -> tuple[float, float]:
    pairs = [(ours(), base()) for _ in range(STARTS)]
    return 1000 * median(pair[0] for pair in pairs), 1000 * median(pair[1] for pair in pairs)


def start_up(framework: str, model: Variables) -> Iterator[Result]:
    def seconds(project: object) -> float:
        start = time.perf_counter()
        with running(project, model):
            return time.perf_counter() - start

    project, usual = render(framework), usual_project(framework)
    ours, base = _alternate(lambda: seconds(project), lambda: seconds(usual))
    yield ratio("Start-up / usual", framework, ours, base, 1.25, "ms")


def new_project() -> Iterator[Result]:
    def seconds(program: str, *arguments: str) -> float:
        command = [f"{sys.prefix}/bin/{program}", *arguments, str(scratch_folder() / "agent")]
        start = time.perf_counter()
        subprocess.run(
            [*command, "--defaults"], check=True, capture_output=True, env=clean_environment()
        )
        return time.perf_counter() - start

    ours, base = _alternate(
        lambda: seconds("agent-server", "new"), lambda: seconds("copier", "copy", str(ROOT))
    )
    yield ratio("`agent-server new` / `copier copy`", "default answers", ours, base, 1.2, "ms")
