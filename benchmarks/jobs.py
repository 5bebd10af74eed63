"""Jobs on three replicas that are restarted in turn, and what saving their steps costs."""

import asyncio
import signal
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from app.demo.conversation import Call, Message, Question
from benchmarks.contenders import running
from benchmarks.result import Result, ratio
from tests.harness import Gate, render, wait_for
from tests.harness.projects import scratch_folder
from tests.harness.scripted import scripted_model
from tests.harness.stores import service

JOBS, STEPS, REPLICAS, RESTARTS = 200, 20, 3, 6
LEASE_SECONDS, SHUTDOWN_SECONDS, BETWEEN_SECONDS = 15, 4, 5
SLOW_SECONDS, QUICK_SECONDS, PAIRS = 6.0, 0.05, 9


class Asked(NamedTuple):
    at: float
    process: str
    is_last: bool


class Script:
    """A prompt is a job's name, its steps, and the seconds that each model call takes. Half the
    steps are model calls and half are tool calls. One more model call ends the turn."""

    def __init__(self) -> None:
        self.folder = scratch_folder()
        self.asked: defaultdict[str, list[Asked]] = defaultdict(list)
        self.gates: dict[str, Any] = {}

    async def __call__(self, question: Question) -> Message:
        name, steps, seconds = question.texts("user")[-1].split()
        done = sum(message.role == "tool" for message in question.messages)
        is_last = done == int(steps) // 2
        self.asked[name].append(Asked(time.monotonic(), question.body["model"], is_last))
        await asyncio.sleep(float(seconds))
        if not is_last:
            path = self.folder / f"{name}.{done}"
            return Message("assistant", f"Step {done}. ", [Call("touch", {"path": str(path)})])
        if name in self.gates:
            await self.gates[name].hold()
        return Message("assistant", "Done.")


def _start(server: Any, name: str, steps: int, seconds: float) -> None:
    server.post(f"{name} {steps} {seconds}", name, background=True).raise_for_status()


def _ending(server: Any, name: str) -> Any:
    while (session := server.session(name).json())["running"]:
        time.sleep(0.2)
    return session


def under_restarts(store: str, jobs: int = JOBS, restarts: int = RESTARTS) -> Iterator[Result]:
    """It has a model of its own, which knows each process by the model that it asks for."""
    project, script = render("strands", store, extras=("jobs",)).with_agent("probe"), Script()
    settings = {"AGENT_LEASE_SECONDS": LEASE_SECONDS, "AGENT_SHUTDOWN_SECONDS": SHUTDOWN_SECONDS}
    processes = ({"AGENT_MODEL": f"process-{number}"} for number in count())
    with scripted_model(script, "openai") as model, ExitStack() as stack:
        first = stack.enter_context(running(project, model | settings | next(processes)))
        yield _step_cost(store, first, script)
        yield _stored_bytes(store, first, script)
        others = (running(project, first.variables | next(processes)) for _ in range(REPLICAS - 1))
        replicas = [first, *map(stack.enter_context, others)]
        names = [f"job-{number}" for number in range(jobs)]
        for number, name in enumerate(names):
            _start(replicas[number % REPLICAS], name, STEPS, SLOW_SECONDS)
        ended_at = {}
        for number in range(restarts):
            time.sleep(BETWEEN_SECONDS)
            victim = replicas[number % REPLICAS]
            if number % 2:
                victim.kill()
            else:
                victim.process.send_signal(signal.SIGTERM)
                victim.process.wait()
            ended_at[victim.variables["AGENT_MODEL"]] = time.monotonic()
            victim.start(**next(processes))
        unfinished = sum(_ending(first, name)["turn"] != 1 for name in names)
    detail = f"{jobs} jobs of {STEPS} steps, {restarts} restarts"
    yield Result("Jobs that did not complete", store, unfinished, 0, detail)
    yield _repeated_tools(store, script.folder)
    yield from _takeovers(store, [script.asked[name] for name in names], ended_at)


def _repeated_tools(store: str, folder: Path) -> Result:
    runs = [len(path.read_text().splitlines()) for path in folder.glob("job-*")]
    twice = sum(each > 1 for each in runs)
    return Result("Jobs' tool calls that ran twice", store, twice, 0, f"of {len(runs):,}")


def _takeovers(store: str, jobs: list[list[Asked]], ended_at: dict[str, float]) -> Iterator[Result]:
    waits, worst, repeats = [], 0.0, 0
    for asked in jobs:
        moves = [(old, new) for old, new in pairwise(asked) if old.process != new.process]
        waits += [new.at - ended_at.get(old.process, old.at) for old, new in moves]
        repeats += (again := max(0, len(asked) - (STEPS // 2 + 1)))
        worst = max(worst, again / max(1, len(moves)))
    detail = f"{repeats} calls in {len(waits)} takeovers"
    yield Result("Most model calls repeated for a job's interruption", store, worst, 1, detail)
    detail = f"median {statistics.median(waits):.1f} s, with a lease of {LEASE_SECONDS} s"
    measure = "Longest takeover of a job, in seconds"
    yield Result(measure, store, max(waits), LEASE_SECONDS + 5, detail)


def _step_cost(store: str, server: Any, script: Script) -> Result:
    """A turn in the foreground saves no steps."""
    added = []
    for number in range(PAIRS):
        plain, job = f"plain-{number}", f"timed-{number}"
        server.ask(f"{plain} {STEPS} {QUICK_SECONDS}", plain)
        _start(server, job, STEPS, QUICK_SECONDS)
        wait_for(lambda job=job: any(each.is_last for each in script.asked[job]))
        _ending(server, job)
        took = [script.asked[name][-1].at - script.asked[name][0].at for name in (plain, job)]
        added.append((took[1] - took[0]) / STEPS * 1000)
    measure = "A saved step / a 50 ms model call"
    return ratio(measure, store, statistics.median(added), QUICK_SECONDS * 1000, 0.1, "ms")


def _stored_bytes(store: str, server: Any, script: Script) -> Result:
    def stored() -> int:
        sql = "SELECT coalesce(sum(octet_length(data)), 0) FROM agent_parts"
        return int(service(store).sql(sql, server.variables["AGENT_STORE_URL"]))

    each = []
    for steps in (STEPS, 10 * STEPS):
        before, name = stored(), f"long-{steps}"
        gate = script.gates[name] = Gate()
        _start(server, name, steps, 0)
        gate.wait()
        each.append((stored() - before) / steps)
        gate.open()
        _ending(server, name)
    measure = f"A job's stored bytes for each step, at {10 * STEPS} steps / at {STEPS}"
    return ratio(measure, store, each[1], each[0], 1.1, "B")
