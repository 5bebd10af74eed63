"""Many sessions at once, and replicas that keep being killed."""

import json
import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import httpx2

from benchmarks.contenders import Client, Variables, running, usual_project
from benchmarks.model import RECALL, SLOW
from benchmarks.result import Result
from tests.harness import render

AT_ONCE, TURNS_EACH, ROUNDS = 256, 3, 2
SESSIONS, WRITERS, TURNS_PER_WRITER, KILL_EVERY_SECONDS = 250, 2, 20, 4


def throughput(framework: str, model: Variables) -> Iterator[Result]:
    def seconds(server: Any, round_number: int) -> float:
        def converse(number: int) -> None:
            client = Client(server)
            for _ in range(TURNS_EACH):
                client.turn(f"{round_number}-{number}", f"{SLOW} hello")  # raises on any error

        start = time.perf_counter()
        with ThreadPoolExecutor(AT_ONCE) as pool:
            list(pool.map(converse, range(AT_ONCE)))
        return time.perf_counter() - start

    with (
        running(render(framework), model) as ours,
        running(usual_project(framework), model) as usual,
    ):
        for server in (ours, usual):
            Client(server).turn("warm-up")
        rounds = [(seconds(ours, number), seconds(usual, number)) for number in range(ROUNDS)]
    rate, base = (AT_ONCE * TURNS_EACH * ROUNDS / sum(times) for times in zip(*rounds, strict=True))
    detail = f"{rate:.0f} / {base:.0f} turns/s"
    yield Result(
        "Throughput, 256 at once / usual", framework, rate / base, 0.8, detail, at_least=True
    )


def killed_replica(store: str, model: Variables) -> Iterator[Result]:
    """Writers race on each session through both replicas, retrying with an idempotency key."""
    project, done, kills = render("autogen", store), threading.Event(), 0
    with (
        running(project, model | {"AGENT_LEASE_SECONDS": 2}) as steady,
        running(project, steady.variables) as victim,
        ThreadPoolExecutor(1) as killer,
    ):

        def keep_killing() -> None:
            nonlocal kills
            while not done.wait(KILL_EVERY_SECONDS):
                victim.restart()
                kills += 1

        killing = killer.submit(keep_killing)
        try:
            with ThreadPoolExecutor(16) as pool:
                jobs = [(str(s), w) for s in range(SESSIONS) for w in range(WRITERS)]
                written = list(pool.map(lambda job: _write([steady, victim], *job), jobs))
        finally:
            done.set()
        killing.result()
        wrong = sum(
            _wrong_turns(steady, str(s), written[s * WRITERS : (s + 1) * WRITERS])
            for s in range(SESSIONS)
        )
    detail = f"{sum(map(len, written)):,} turns, {kills} kills"
    yield Result("Turns lost, doubled or out of order", store, wrong, 0, detail)


def _write(replicas: list[Any], session: str, writer: int) -> list[tuple[int, str]]:
    """Each prompt, with the turn number that acknowledged it."""
    choose = random.Random(f"{session} {writer}").choice
    acknowledged = []
    for prompt in (f"{writer}.{number}" for number in range(TURNS_PER_WRITER)):
        for _ in range(100):
            with suppress(httpx2.TransportError):
                response = choose(replicas).post(prompt, session, {"Idempotency-Key": prompt})
                if response.is_success:
                    acknowledged.append((response.json()["turn"], prompt))
                    break
        else:
            raise RuntimeError(f"no replica would take {prompt} for session {session}")
    return acknowledged


def _wrong_turns(server: Any, session: str, writers: list[list[tuple[int, str]]]) -> int:
    """Compares what was acknowledged with the transcript, and with what the model is sent."""
    expected = sorted(entry for writer in writers for entry in writer)
    messages = server.session(session).json()["messages"]
    stored = [
        (message["turn"], message["content"]) for message in messages if message["role"] == "user"
    ]
    recalled = list(enumerate(json.loads(server.ask(RECALL, session)["result"]), 1))
    wrong = set(expected) ^ set(stored) | set(expected) ^ set(recalled)
    return len(wrong) + sum(writer != sorted(writer) for writer in writers)
