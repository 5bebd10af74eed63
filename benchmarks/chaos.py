"""A replica that keeps being killed, under background turns, joiners, files and user memory."""

import asyncio
import base64
import json
import random
import secrets
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import httpx2

from app.demo.conversation import Call, Message, Question
from benchmarks.contenders import running
from benchmarks.result import Result
from tests.harness import render
from tests.harness.scripted import scripted_model

USERS, SESSIONS, WRITERS, TURNS_PER_WRITER, KILL_EVERY_SECONDS = 8, 50, 2, 10, 4
SETTINGS = {"AGENT_LEASE_SECONDS": 2, "AGENT_AUTH": "header", "AGENT_USER_HEADER": "X-User"}
RECALL = "recall"


async def _script(question: Question) -> Message:
    """Each attempt says and remembers something of its own, so what a lost one left would show."""
    *earlier, name = (text.partition(":")[0] for text in question.texts("user"))
    if name == RECALL:
        return Message("assistant", json.dumps(earlier))
    await asyncio.sleep(0.1)
    mark = secrets.token_hex(4)
    if name.endswith("remember") and question.messages[-1].role == "user":
        return Message("assistant", f"Noting {mark}. ", [Call("remember", {"fact": mark})])
    return Message("assistant", f"The reply {mark} arrives in several pieces, as real ones do.")


@dataclass
class Conversation:
    name: str
    user: dict[str, str]
    replicas: list[Any]
    acknowledged: list[tuple[int, str, str]] = field(default_factory=list)
    """The turn, the prompt and the result."""
    joined: list[tuple[int, str]] = field(default_factory=list)
    """The turn and the text that a joiner pieced together."""
    files: dict[str, bytes] = field(default_factory=dict)

    def write(self, writer: int) -> None:
        chance = random.Random(f"{self.name} {writer}")
        for number in range(TURNS_PER_WRITER):
            prompt = f"{writer}.{number} {chance.choice(['talk', 'talk', 'remember'])}:"
            fields: dict[str, Any] = {"background": chance.random() < 0.4}
            if chance.random() < 0.3:
                data = self.files[prompt] = secrets.token_hex(500).encode()
                fields["files"] = [{"name": "a.txt", "data": base64.b64encode(data).decode()}]
            reply = self._ask(prompt, fields, chance)
            self.acknowledged.append((reply["turn"], prompt, reply["result"]))

    def _ask(self, prompt: str, fields: dict[str, Any], chance: random.Random) -> Any:
        failures, deadline = 0, time.monotonic() + 180
        while time.monotonic() < deadline:
            with suppress(httpx2.TransportError):
                # A background turn's key repeats its failure. One error may be the repeat's own.
                headers = self.user | {"Idempotency-Key": f"{prompt}{failures // 3}"}
                response = chance.choice(self.replicas).post(prompt, self.name, headers, **fields)
                if response.status_code == 200:
                    return response.json()
                if response.status_code == 202:
                    self._join(chance)
                elif response.json()["error"]["code"] not in ("interrupted", "lease_lost"):
                    raise RuntimeError(f"{prompt} in session {self.name} got {response.text}")
                elif fields["background"]:
                    failures += 1
            time.sleep(0.05)
        raise RuntimeError(f"no replica would take {prompt} for session {self.name}")

    def _join(self, chance: random.Random) -> None:
        """Follows the running turn, and often hangs up to go on through either replica."""
        text, headers, path = "", dict(self.user), f"/sessions/{self.name}/stream"
        for _ in range(200):
            stream = chance.choice(self.replicas).http.stream("GET", path, headers=headers)
            with suppress(httpx2.TransportError), stream as response:
                lines = (line for line in response.iter_lines() if line[:3] in ("id:", "dat"))
                for place, data in zip(lines, lines, strict=False):
                    headers["Last-Event-ID"], frame = place[4:], json.loads(data[6:])
                    if isinstance(frame, str):
                        text += frame
                    elif frame["type"] == "replace":
                        text = frame["text"]
                    elif frame["type"] in ("done", "error"):
                        self.joined += [(frame["turn"], text)] if "turn" in frame else []
                        return
                    if chance.random() < 0.1:
                        break
        raise RuntimeError(f"a joiner of session {self.name} never saw its turn end")

    def check(self, server: Any, facts: Counter[str]) -> Counter[str]:
        """Counts what is wrong, and adds to `facts` what the saved turns have remembered."""
        messages = server.session(self.name, headers=self.user).json()["messages"]
        prompts = [message for message in messages if message["role"] == "user"]
        said: dict[int, str] = {}
        for message in messages:
            if message["role"] == "assistant":
                said[message["turn"]] = said.get(message["turn"], "") + message["content"]
                facts.update(call["arguments"]["fact"] for call in message.get("tool_calls", ()))
        stored = {(each["turn"], each["content"], said[each["turn"]]) for each in prompts}
        recalled = json.loads(server.ask(RECALL, self.name, self.user)["result"])
        expected = {(turn, prompt[:-1]) for turn, prompt, _ in self.acknowledged}
        files = {
            (each["content"], server.http.get(path, headers=self.user).content)
            for each in prompts
            for path in (f"/sessions/{self.name}/files/{f['id']}" for f in each.get("files", ()))
        }
        return Counter(
            transcript=len(stored ^ set(self.acknowledged)),
            history=len(expected ^ set(enumerate(recalled, 1))),
            files=len(files ^ set(self.files.items())),
            joiners=sum(said.get(turn) != text for turn, text in self.joined),
        )


def mixed_load(store: str) -> Iterator[Result]:
    """It has a model of its own, since this one calls a tool."""
    project, done, kills = render("autogen", store, extras=("memory",)), threading.Event(), 0
    with (
        scripted_model(_script, "openai") as model,
        running(project, model | SETTINGS) as steady,
        running(project, steady.variables) as victim,
        ThreadPoolExecutor(1) as killer,
    ):

        def keep_killing() -> None:
            nonlocal kills
            while not done.wait(KILL_EVERY_SECONDS):
                victim.restart()
                kills += 1

        users = [{"X-User": f"user-{number}"} for number in range(USERS)]
        talks = [Conversation(str(n), users[n % USERS], [steady, victim]) for n in range(SESSIONS)]
        killing = killer.submit(keep_killing)
        try:
            with ThreadPoolExecutor(24) as pool:
                for job in [pool.submit(t.write, w) for t in talks for w in range(WRITERS)]:
                    job.result()
        finally:
            done.set()
        killing.result()
        wrong, items = _check(steady, users, talks)
    if wrong:
        print(f"wrong on {store}: {dict(wrong)}", file=sys.stderr)
    turns, joins, files = (
        sum(len(getattr(talk, name)) for talk in talks)
        for name in ("acknowledged", "joined", "files")
    )
    detail = f"{turns:,} turns, {joins:,} joins, {files} files, {items} items, {kills} kills"
    yield Result("Turns, joins, files or memory items wrong", store, wrong.total(), 0, detail)


def _check(
    server: Any, users: list[dict[str, str]], talks: list[Conversation]
) -> tuple[Counter[str], int]:
    wrong: Counter[str] = Counter()
    items = 0
    for user in users:
        facts: Counter[str] = Counter()
        for talk in talks:
            if talk.user == user:
                wrong += talk.check(server, facts)
        kept = Counter(i["text"] for i in server.http.get("/memory", headers=user).json()["items"])
        wrong += Counter(memory=((kept - facts) + (facts - kept)).total())
        items += kept.total()
    return wrong, items
