"""The bytes that a turn writes to SQLite, and that a conversation takes there."""

import random
import secrets
import sqlite3
import string
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from benchmarks.contenders import Variables, running
from benchmarks.result import Result, ratio
from tests.harness import Model, render
from tests.harness.scripted import scripted_model

MESSAGE_BYTES = 2000
TURN_BYTES = 2 * MESSAGE_BYTES
ALLOWED_WRITE = 3 * TURN_BYTES + 4000
STORED_TURNS = 60
# Enough for the default window to fill, and then for a whole snapshot to be among the writes.
FILLING_TURNS, COUNTED_TURNS = 75, 150
# Without padding, which fills pages that SQLite writes whole either way.
COUNTER = """
    CREATE TABLE IF NOT EXISTS written (size);
    CREATE TRIGGER IF NOT EXISTS part_written AFTER INSERT ON agent_parts
    BEGIN INSERT INTO written VALUES (length(new.data) - instr(new.data, x'09')); END;
    CREATE TRIGGER IF NOT EXISTS head_written AFTER UPDATE OF head ON agent_sessions
    BEGIN INSERT INTO written VALUES (length(new.head) - instr(new.head, x'09')); END;
"""
WRITTEN = "SELECT coalesce(sum(size), 0) FROM written"
STORED = """SELECT (SELECT coalesce(sum(length(head)), 0) FROM agent_sessions)
    + (SELECT coalesce(sum(length(data)), 0) FROM agent_parts)"""


class Conversation:
    """Its messages are random, so that none repeats another. A reply streams word by word."""

    def __init__(self, server: Any, model: Any, route: str, word_length: int = 6) -> None:
        self.prompts: list[str] = []
        self.server, self._model, self._route, self._word = server, model, route, word_length
        self._id = secrets.token_hex(8)
        self._previous: str | None = None
        self._random = random.Random(self._id)

    def written_per_turn(self, filling: int, counted: int) -> float:
        self.talk(filling)
        return self._growth(WRITTEN, counted) / counted

    def stored(self, turns: int) -> int:
        return self._growth(STORED, turns)

    def _growth(self, query: str, turns: int) -> int:
        path = self.server.variables["AGENT_STORE_URL"].removeprefix("sqlite:///")
        with closing(sqlite3.connect(path, timeout=30)) as database:
            database.executescript(COUNTER)
            [[before]] = database.execute(query)
            self.talk(turns)
            [[after]] = database.execute(query)
        return int(after - before)

    def talk(self, turns: int) -> None:
        for _ in range(turns):
            self.prompts.append(self._model.script(self._message(), prompt=self._message()))
            reply = self.server.http.post(self._route, json=self._body(self.prompts[-1]))
            if reply.is_error or "RUN_ERROR" in reply.text:
                raise RuntimeError(f"the turn failed: {reply.text}")
            if self._route == "/responses":
                self._previous = reply.json()["id"]

    def _body(self, prompt: str) -> dict[str, Any]:
        if self._route == "/responses":
            return {"input": prompt, "previous_response_id": self._previous}
        if self._route == "/ag-ui":
            message = {"id": secrets.token_hex(18), "role": "user", "content": prompt}
            return {"threadId": self._id, "runId": secrets.token_hex(18), "messages": [message]}
        return {"prompt": prompt, "session_id": self._id}

    def _message(self) -> str:
        letters = self._random.choices(string.ascii_letters, k=MESSAGE_BYTES)
        for place in range(self._word - 1, MESSAGE_BYTES - 1, self._word):
            letters[place] = " "
        return "".join(letters)


def stored_bytes(framework: str, _: Variables) -> Iterator[Result]:
    """Nothing is timed, so it has a model of its own in this process, with long replies."""
    model, project = Model(), render(framework, "sqlite", protocols=("ag-ui", "responses"))
    with scripted_model(model, "openai") as variables, running(project, variables) as server:
        for name, route in (("a Responses chain", "/responses"), ("an AG-UI thread", "/ag-ui")):
            stored = Conversation(server, model, route).stored(STORED_TURNS) / 1000
            text = STORED_TURNS * TURN_BYTES / 1000
            yield ratio(f"Bytes stored for {name} / its text", framework, stored, text, 2.3, "kB")
        conversation = Conversation(server, model, "/invocations")
        written = conversation.written_per_turn(FILLING_TURNS, COUNTED_TURNS) / 1000
        measure = "Bytes written by a turn / (3 x its text + 4 kB)"
        yield ratio(measure, framework, written, ALLOWED_WRITE / 1000, 1, "kB")
