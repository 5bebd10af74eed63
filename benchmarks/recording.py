"""What the extra `console` adds to a turn, and to the stored bytes of a chat."""

import random
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing
from statistics import median
from typing import Any

from benchmarks.contenders import Client, Variables, running
from benchmarks.result import Result, ratio
from benchmarks.storage import STORED, Conversation
from tests.harness import Model, render
from tests.harness.scripted import scripted_model

WARM_UP, SESSIONS, TURNS, CHAT_TURNS = 4, 40, 5, 100
CHOICES = {"with": ("console",), "without": ()}


def turn_time(framework: str, model: Variables) -> Iterator[Result]:
    for store, place in ("memory", "in memory"), ("sqlite", "on SQLite"):
        with ExitStack() as stack:
            clients = {
                name: Client(
                    stack.enter_context(running(render(framework, store, extras=it), model))
                )
                for name, it in CHOICES.items()
            }
            seconds: dict[str, list[float]] = defaultdict(list)
            order = random.Random(0)
            for session in range(-WARM_UP, SESSIONS):
                for name in order.sample(list(clients), len(clients)):
                    measured = [clients[name].turn(str(session)).whole for _ in range(TURNS)]
                    seconds[name] += measured if session >= 0 else []
        ours, base = (1000 * median(seconds[name]) for name in CHOICES)
        yield ratio(f"Turn {place} with `console` / without", framework, ours, base, 1.15, "ms")


def chat_bytes(framework: str, _: Variables) -> Iterator[Result]:
    model, long, short = Model(), [], []
    for extras in CHOICES.values():
        project = render(framework, "sqlite", extras=extras)
        with scripted_model(model, "openai") as variables, running(project, variables) as server:
            for turn in range(CHAT_TURNS):
                server.ask(f"Is order {turn} on its way?", "short")
            short.append(_stored(server) / 1000)
            long.append(Conversation(server, model, "/invocations").stored(CHAT_TURNS) / 1000)
    for size, (ours, base) in ("one-line", short), ("2 kB", long):
        measure = f"Bytes stored for {CHAT_TURNS} turns of {size} messages with `console` / without"
        yield ratio(measure, framework, ours, base, 2, "kB")


def _stored(server: Any) -> int:
    path = server.variables["AGENT_STORE_URL"].removeprefix("sqlite:///")
    with closing(sqlite3.connect(path, timeout=30)) as database:
        [[size]] = database.execute(STORED)
    return int(size)
