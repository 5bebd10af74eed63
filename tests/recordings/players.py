"""A rendered project's process that plays turns on cut records. See project/player.py."""

import base64
import json
import re
import shutil
import subprocess
import zlib
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.harness import render
from tests.harness.projects import project_environment, template_copy

FILES = Path(__file__).with_name("project")
RECORDINGS = "server/turns/recordings"
ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<!file_)(?<![0-9a-f])[0-9a-f]{12,}")
TIME = re.compile(r"time(stamp)?$|^ts$|_at$|latency|time_?to|duration|^created$", re.I)


def lines(value, path=""):
    """Each value in it with its path, less ids and times."""
    if isinstance(value, dict) and "$encoding" in value:  # LangGraph's msgpack
        value = base64.b64decode(value["data"])
    if isinstance(value, dict) and value:
        kept = [(key, item) for key, item in value.items() if not TIME.search(key)]
        return [line for key, item in kept for line in lines(item, f"{path}.{key}")]
    if isinstance(value, list) and value:
        return [line for n, item in enumerate(value) for line in lines(item, f"{path}.{n}")]
    return [ID.sub("ID", f"{path} = {value!r}")]


@dataclass
class Played:
    seen: dict
    entries: list[str]
    runs: list[str]
    asked: list[str]

    def differences(self, other):
        mine, theirs = Counter(lines(self.seen)), Counter(lines(other.seen))
        return "\n".join([*(f"+ {a}" for a in mine - theirs), *(f"- {b}" for b in theirs - mine)])


def read(entries):
    return [json.loads(zlib.decompress(base64.b64decode(entry)[1:])) for entry in entries]


@contextmanager
def playing(framework, provider="openai", has_mcp=False):
    """Yields `play(agent, entries, ...)`."""
    name = "openai" if provider == "responses" else provider
    project = render(framework, provider=name, extras=("memory", "mcp")[: 1 + has_mcp]).copy()
    app, sales, log = project.path / "app", project.path / "sales", project.path / "log"
    # The extra that renders them would only add packages.
    source = template_copy() / "template/{{ package }}" / RECORDINGS
    shutil.copytree(source, app / RECORDINGS, dirs_exist_ok=True)
    shutil.copy(FILES / f"{framework}.py", app / "agent.py")
    for file in "kit.py", "player.py":
        shutil.copy(FILES / file, app)
    variables = {"AGENT_AUTH": "header", "AGENT_USER_HEADER": "X-User", "AGENT_LOG_LEVEL": "ERROR"}
    if provider == "responses":
        variables["AGENT_OPENAI_API"] = provider
    if has_mcp:
        script = shutil.copy(FILES / "shop.py", project.path)
        shop = {"command": str(project.python), "args": [script, str(sales)]}
        (project.path / "mcp.json").write_text(json.dumps({"mcpServers": {"shop": shop}}))
        variables["AGENT_MCP_CONFIG"] = project.path / "mcp.json"

    def play(agent, entries=(), **options):
        sales.write_text("")
        request = json.dumps({"agent": agent, "entries": entries, **options})
        print(request, file=process.stdin, flush=True)
        line = process.stdout.readline()
        assert line, log.read_text()[-4000:]
        played = Played(**json.loads(line))
        played.runs += sales.read_text().split()
        if "error" in played.seen:
            print(log.read_text()[-4000:])
        return played

    with (
        log.open("w") as errors,
        subprocess.Popen(
            [project.python, "-m", "app.player", name],
            cwd=project.path,
            env=project_environment(**variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        ) as process,
    ):
        try:
            yield play
        finally:
            process.kill()
