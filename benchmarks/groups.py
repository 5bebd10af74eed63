"""The benchmarks by name, in the order of their results on the page."""

import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import typer

from benchmarks import (
    bill,
    chaos,
    growth,
    jobs,
    joining,
    latency,
    lists,
    load,
    recording,
    replay,
    result,
    size,
    storage,
    unfair,
)
from benchmarks.contenders import Variables, model_process
from benchmarks.peers.compare import compare
from benchmarks.result import Result
from tests.harness import FRAMEWORKS


@dataclass(frozen=True)
class Group:
    measure: Callable[[str, Variables], Iterator[Result]]
    subjects: Sequence[str] = tuple(FRAMEWORKS)
    """Those that it runs on unless frameworks are named."""
    alone: bool = True
    """False if other work on the machine does not change its figures."""

    def chosen(self, frameworks: Sequence[str]) -> Sequence[str]:
        return frameworks if frameworks and self.subjects[0] in FRAMEWORKS else self.subjects


GROUPS = {
    "peers": Group(lambda _, model: compare(model), ["all servers"]),
    "bill": Group(bill.billed_input, alone=False),
    "turns": Group(latency.turns),
    "paced": Group(latency.paced),
    "throughput": Group(load.throughput),
    "start-up": Group(latency.start_up),
    "large-bodies": Group(unfair.large_bodies, ["strands"]),
    "bytes": Group(storage.stored_bytes, alone=False),
    "recording": Group(recording.turn_time),
    "recorded-bytes": Group(recording.chat_bytes, alone=False),
    "replay": Group(replay.cases),
    "long-session": Group(growth.long_session, alone=False),
    "many-sessions": Group(growth.many_sessions, ["strands"], alone=False),
    "lists": Group(lists.first_pages, list(latency.STORES)),
    "joiner": Group(joining.joiner, list(latency.STORES)),
    "killed-replica": Group(
        lambda store, _: chaos.mixed_load(store), ["postgres", "redis"], alone=False
    ),
    "jobs": Group(lambda store, _: jobs.under_restarts(store), ["postgres"]),
    "new": Group(lambda *_: latency.new_project(), ["default answers"]),
    "size": Group(lambda subject, _: size.lines(subject), ["default answers"], alone=False),
}


def run(group: str, subject: str) -> bool:
    """False if it failed, which does not stop the others."""
    start = time.monotonic()
    try:
        with model_process() as model:
            found = list(GROUPS[group].measure(subject, model))
    except Exception:
        traceback.print_exc()
        found = []
    result.save(group, subject, found)
    for each in found:
        verdict = "" if each.met else "  MISSED"
        typer.echo(f"{each.measure}, {each.subject}: {each.value:.2f} ({each.detail}){verdict}")
    outcome = "took" if found else "FAILED after"
    typer.echo(f"-- {group}, {subject} {outcome} {time.monotonic() - start:.0f} s")
    return bool(found)
