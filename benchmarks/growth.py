"""How cost grows with a conversation's length and with the number of sessions."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from statistics import median

import psutil

from benchmarks.contenders import Client, Variables, running
from benchmarks.result import Result, ratio
from tests.harness import render

COMPARED_TURNS = 30


def _stored_kilobytes(url: str, session: str) -> float:
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as database:
        (size,) = database.execute(
            "SELECT length(head) + (SELECT sum(length(data)) FROM agent_parts WHERE session = id)"
            " FROM agent_sessions WHERE session_id = ?",
            (session,),
        ).fetchone()
    return float(size) / 1000


def long_session(framework: str, model: Variables) -> Iterator[Result]:
    with running(render(framework, "sqlite"), model) as server:
        client, lengths = Client(server), {"long": 1000, "short": 100}
        for session, length in lengths.items():
            for _ in range(length):
                client.turn(session)
        long, short = (_stored_kilobytes(server.variables["AGENT_STORE_URL"], s) for s in lengths)
        yield ratio("Stored bytes, 1,000 turns / 100", framework, long, short, 11, "kB")
        pairs = [[client.turn(session).whole for session in lengths] for _ in range(COMPARED_TURNS)]
        long, short = (1000 * median(times) for times in zip(*pairs, strict=True))
        yield ratio("Turn 1,000 / turn 100", framework, long, short, 1.5, "ms")


def many_sessions(framework: str, model: Variables) -> Iterator[Result]:
    with running(render(framework), model) as server:
        client, megabytes = Client(server), {}
        for session in range(1, 20_001):
            client.turn(str(session))
            if session in (2_000, 20_000):
                megabytes[session] = psutil.Process(server.process.pid).memory_info().rss / 1e6
    yield ratio(
        "RSS, 20,000 sessions / 2,000", framework, megabytes[20_000], megabytes[2_000], 1.1, "MB"
    )
