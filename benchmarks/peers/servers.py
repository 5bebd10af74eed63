"""Installs and starts each server, on one Python and one release of LangGraph."""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.metadata import distributions
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil

from benchmarks.contenders import BASELINES, Variables
from benchmarks.peers import wires
from tests.harness import render, wait_for
from tests.harness.projects import CACHE, UV, locked, scratch_folder
from tests.harness.servers import free_port
from tests.harness.stores import Postgres, store_variables

PYTHON = "3.12"  # the oldest that Aegra takes
FILES = BASELINES / "peers"
EXTRAS = ("chat-page", "console")
OURS = {"sqlite": "Ours, SQLite", "postgres": "Ours, PostgreSQL"}
SHARED = ("langgraph", "langchain", "langchain-core", "langchain-openai", "openai", "uvloop")
NO_TELEMETRY = {
    "AGNO_TELEMETRY": "false",
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
}


@dataclass(frozen=True)
class Setup:
    packages: Sequence[str]
    command: str
    health: str
    wire: wires.Wire
    on_postgres: bool = False


# Before raising a version, read what it contacts, and see that NO_TELEMETRY still covers it.
PEERS = {
    "AgentOS, SQLite": Setup(
        ["agno[os,sqlite]==3.1.10"], "python agent_os.py", "/health", wires.agent_os
    ),
    "Aegra, PostgreSQL": Setup(
        ["aegra-cli==0.11.0", "aegra-api==0.11.0"],
        "aegra serve --host 127.0.0.1 --port {port}",
        "/health",
        wires.langgraph_api,
        on_postgres=True,
    ),
    "`langgraph dev`": Setup(
        ["langgraph-cli[inmem]==0.4.40", "langgraph-api==0.16.7"],
        "langgraph dev --host 127.0.0.1 --port {port} --no-browser --no-reload"
        " --allow-blocking --n-jobs-per-worker 256",
        "/ok",
        wires.langgraph_api,
    ),
}


@dataclass(frozen=True)
class Contender:
    name: str
    port: int
    wire: wires.Wire
    pids: Sequence[int]
    """Its server, and a database server that nothing else uses."""

    def stream(self, session: str, prompt: str) -> Iterator[str]:
        return self.wire(self.port, session, prompt)

    def cpu_seconds(self) -> float:
        """A process that has ended is counted in its parent's times."""
        seconds = 0.0
        for process in family(self.pids):
            with suppress(psutil.NoSuchProcess):
                seconds += sum(process.cpu_times()[:4])
        return seconds


def family(pids: Sequence[int]) -> list[psutil.Process]:
    parents = [psutil.Process(pid) for pid in pids]
    return [each for parent in parents for each in (parent, *parent.children(recursive=True))]


def environment(variables: Variables) -> dict[str, str]:
    """Nothing else is inherited, since a key of LangSmith's alone would turn reporting on."""
    given = {"PATH": os.defpath} | NO_TELEMETRY | variables
    return {name: str(value) for name, value in given.items()}


def _install(packages: Sequence[str]) -> Path:
    """An environment of its own, kept between runs."""
    name = "peer-" + hashlib.sha256(repr((PYTHON, sorted(packages))).encode()).hexdigest()[:16]
    folder: Path = CACHE / name
    with locked(name):
        if not (folder / "ready").exists():
            create = [UV, "venv", "-q", "--clear", "--no-python-downloads", "-p", PYTHON, folder]
            subprocess.run(create, check=True, cwd=CACHE)
            install = [UV, "pip", "install", "-q", "-p", folder, *packages]
            subprocess.run(install, check=True, cwd=CACHE)
            (folder / "ready").touch()
    return folder


def _shared_releases(venv: Path) -> list[str]:
    installed = distributions(path=[str(path) for path in venv.glob("lib/*/site-packages")])
    return [f"{each.name}=={each.version}" for each in installed if each.name in SHARED]


def _end(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        for each in family([process.pid]):
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


@contextmanager
def _serving(name: str, setup: Setup, folder: Path, variables: Variables) -> Iterator[Contender]:
    port, log, pids = free_port(), folder / "server.log", []
    program, *arguments = setup.command.format(port=port).split()
    command = [str(_install(setup.packages) / "bin" / program), *arguments]
    with ExitStack() as stack:
        if setup.on_postgres:
            stack.callback((database := Postgres()).remove)
            url = database.url("postgres")
            variables = variables | {"AGENT_STORE_URL": url, "DATABASE_URL": url}
            pids.append(database.process.pid)
        output = stack.enter_context(log.open("wb"))
        given = environment(variables | {"PORT": port, "HOME": folder})
        process = subprocess.Popen(command, cwd=folder, env=given, stdout=output, stderr=output)
        stack.callback(_end, process)
        direct = build_opener(ProxyHandler({}))

        def answers() -> bool:
            if process.poll() is not None:
                raise RuntimeError(f"{name} exited:\n{log.read_text()}")
            with suppress(OSError), direct.open(f"http://127.0.0.1:{port}{setup.health}", None, 5):
                return True
            return False

        wait_for(answers, 240)
        yield Contender(name, port, setup.wire, [process.pid, *pids])


@contextmanager
def all_running(model: Variables) -> Iterator[list[Contender]]:
    with ExitStack() as stack:
        contenders = []
        for store, name in OURS.items():
            project = render("langgraph", store, extras=EXTRAS).copy()
            shutil.copy(FILES / "agent.py", project.path / "app")
            command, on_postgres = "python -m app serve", store == "postgres"
            setup = Setup(project.requirements, command, "/ping", wires.ours, on_postgres)
            variables = model | ({} if on_postgres else store_variables(store))
            contenders.append(stack.enter_context(_serving(name, setup, project.path, variables)))
            releases = _shared_releases(_install(project.requirements))
        # Each gets uvicorn's quicker loop and parser, whether or not it asks for them.
        for name, peer in PEERS.items():
            folder = shutil.copytree(FILES, scratch_folder() / "peer")
            setup = replace(peer, packages=[*peer.packages, *releases, "httptools"])
            contenders.append(stack.enter_context(_serving(name, setup, folder, model)))
        yield contenders
