"""Real store servers for tests, each on a free loopback port with a folder of its own."""

import atexit
import functools
import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import boto3
import pytest
import redis

from tests.harness.projects import clean_environment, environment_with, scratch_folder
from tests.harness.servers import free_port, new_id, wait_for

DURABLE_STORES = ["sqlite", "postgres", "redis", "agentcore"]
PASSWORD = "secret-of-the-store"


def _program(name):
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    found = found or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default="")
    if not found:
        missing = pytest.fail if os.environ.get("CI") else pytest.skip
        missing(f"{name} is missing: install Debian's postgresql, pgbouncer and redis-server")
    return found


class Service:
    """A server that lasts until the tests end. After `stop`, `start` brings back its data."""

    user = None
    quit_signal = signal.SIGKILL

    def __init__(self):
        self.port = free_port()
        self.process = None
        self.folder = Path(tempfile.mkdtemp(prefix="agent-store-"))
        atexit.register(self.remove)
        if self.user:
            shutil.chown(self.folder, self.user)
        self.prepare()
        self.start()

    def prepare(self):
        pass

    def answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def start(self):
        log = self.folder / "log"
        # Ends the server even if the test process is killed.
        tied = (
            ["setpriv", f"--pdeathsig={self.quit_signal.name}"] if shutil.which("setpriv") else []
        )
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                [*tied, *map(str, self.command())],
                cwd=self.folder,
                env=clean_environment(),
                user=self.user,
                stdout=output,
                stderr=output,
            )

        def ready():
            assert self.process.poll() is None, log.read_text()
            return self.answers()

        wait_for(ready, 240)

    def stop(self):
        """As a crash would, with no chance to save anything."""
        if self.process and self.process.poll() is None:
            self.process.send_signal(self.quit_signal)
            self.process.wait()

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)


class Postgres(Service):
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    quit_signal = signal.SIGQUIT

    def __init__(self):
        self.programs = Path(_program("initdb")).resolve().parent
        super().__init__()

    def prepare(self):
        (self.folder / "password").write_text(PASSWORD)
        options = [
            "--no-sync",
            "-Uagent",
            "--pwfile=password",
            "-Apassword",
            "-EUTF8",
            "--no-locale",
        ]
        command = [self.programs / "initdb", *options, "data"]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, capture_output=True)

    def command(self):
        options = ["-Ddata", "-h127.0.0.1", f"-p{self.port}", "-k", "", "-N300"]
        return [self.programs / "postgres", *options]

    def answers(self):
        with suppress(subprocess.CalledProcessError):
            return self.sql("SELECT 1")

    def url(self, database):
        return f"postgresql://agent:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def sql(self, statement, url=None):
        command = [self.programs / "psql", "-XAtc", statement, url or self.url("postgres")]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def empty_store(self):
        # A schema is much quicker to make than a database.
        self.sql(f"CREATE SCHEMA {(name := f's{new_id()}')}")
        return {"AGENT_STORE_URL": f"{self.url('postgres')}?options=-csearch_path%3D{name}"}


class PgBouncer(Service):
    """In transaction mode, with fewer connections to the database than one replica makes to it."""

    user = Postgres.user

    def prepare(self):
        (self.folder / "users").write_text(f'"agent" "{PASSWORD}"')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={service('postgres').port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\n"
            "unix_socket_dir =\nauth_type = plain\nauth_file = users\nmax_client_conn = 200\n"
            "pool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n"
        )

    def command(self):
        return [_program("pgbouncer"), "pgbouncer.ini"]

    def empty_store(self):
        # It refuses the option that would choose a schema.
        service("postgres").sql(f"CREATE DATABASE {(name := f'd{new_id()}')}")
        return {"AGENT_STORE_URL": f"postgresql://agent:{PASSWORD}@127.0.0.1:{self.port}/{name}"}


class Redis(Service):
    def __init__(self, *options):
        self._options = options or ("--appendonly", "yes", "--appendfsync", "always")
        self._databases = itertools.count()
        super().__init__()

    def command(self):
        options = ["--bind", "127.0.0.1", "--port", self.port, "--requirepass", PASSWORD]
        return [
            _program("redis-server"),
            *options,
            "--databases",
            1000,
            "--save",
            "",
            *self._options,
        ]

    def answers(self):
        with suppress(redis.RedisError), redis.Redis.from_url(self.url(0)) as client:
            return client.ping()

    def url(self, database):
        return f"redis://:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def empty_store(self):
        return {"AGENT_STORE_URL": self.url(next(self._databases))}


class AgentCore(Service):
    """The ministack emulator. Run this way, it opens no other port and leaves Docker alone."""

    def command(self):
        python = environment_with("ministack==1.5.33", "uvicorn")
        options = ["--lifespan", "off", "--host", "127.0.0.1", "--port", self.port]
        options += ["--no-access-log", "--app-dir", Path(__file__).with_name("emulators")]
        return [python, "-m", "uvicorn", "agentcore:app", *options]

    @functools.cached_property
    def control(self):
        session = boto3.Session("testing", "testing", region_name="us-east-1")
        endpoint = f"http://127.0.0.1:{self.port}"
        return session.client("bedrock-agentcore-control", endpoint_url=endpoint)

    def empty_store(self, name="lagging"):
        """The filtered lists of one named `current` do not lag."""
        memory = self.control.create_memory(name=name + new_id(), eventExpiryDuration=7)["memory"]
        return {
            "AGENT_STORE_URL": f"agentcore://{memory['id']}",
            "AWS_ENDPOINT_URL_BEDROCK_AGENTCORE": f"http://127.0.0.1:{self.port}",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
        }


@functools.cache
def service(store):
    """The server that this process's tests share. A test that stops one makes its own."""
    kinds = {"postgres": Postgres, "pgbouncer": PgBouncer, "redis": Redis, "agentcore": AgentCore}
    return kinds[store]()


def store_variables(store):
    """Variables that give a server an empty store. Servers given the same ones share it."""
    if store == "memory":
        return {}
    if store == "sqlite":
        return {"AGENT_STORE_URL": f"sqlite:///{scratch_folder()}/sessions.db"}
    return service(store).empty_store()
