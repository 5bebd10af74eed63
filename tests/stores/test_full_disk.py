"""SQLite on a small file system of the server's own, which really fills."""

import os
import secrets
import sqlite3
import subprocess
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from app.server.stores.contract import Key
from app.server.stores.sqlite import writer
from tests.conformance.steps import history
from tests.harness import error_code, new_id, render
from tests.harness.projects import scratch_folder
from tests.harness.stores import store_variables
from tests.stores.storage import opened, stored_bytes, write

pytestmark = pytest.mark.xdist_group("full-disk")


@pytest.fixture(scope="module")
def server(serve_module):
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("unshare may not make a namespace")
    project, disk, python = render("autogen", "sqlite"), scratch_folder(), scratch_folder() / "run"
    python.write_text(
        f"#!/bin/sh\nexec unshare -rm sh -c 'mount -t tmpfs -o size=6m none {disk} && "
        f"""exec {project.python} "$@"' sh "$@"\n"""
    )
    python.chmod(0o755)
    confined = SimpleNamespace(**vars(project), python=python)
    server = serve_module(confined, AGENT_STORE_URL=f"sqlite:///{disk}/sessions.db")
    server.disk = Path(f"/proc/{server.process.pid}/root{disk}")
    return server


def fill(server, size):
    """The sessions that were saved before one was refused."""
    sessions = []
    while (response := server.post(secrets.token_hex(size // 2), session := new_id())).is_success:
        sessions.append(session)
        assert len(sessions) < 500
    assert error_code(response) == (503, "store_unavailable")
    return sessions


def ready(server):
    return server.http.get("/readiness").status_code


def delete(server, sessions):
    assert {server.session(each, "DELETE").status_code for each in sessions} == {204}


def test_a_disk_that_another_program_filled(server, model):
    server.ask("first", kept := new_id())
    server.ask((secret := new_id()) * 19_000, large := new_id())
    assert ready(server) == 200
    with suppress(OSError), (server.disk / "other").open("wb", buffering=0) as other:
        while True:
            other.write(bytes(4096))
    sessions = fill(server, 20_000)
    assert ready(server) == 503
    delete(server, [large, *sessions])
    assert not any(secret.encode() in file.read_bytes() for file in server.disk.iterdir())
    assert ready(server) == 200
    assert history(server, model, kept) == ["first"]
    (server.disk / "other").unlink()
    server.ask(secrets.token_hex(150_000), large)
    assert (server.disk / "sessions.db-reserve").exists()
    delete(server, [large])


def test_a_disk_that_sessions_filled_again_and_again(server, model):
    server.ask("first", kept := new_id())
    for _ in range(3):
        sessions = fill(server, 100_000)
        assert ready(server) == 503
        assert server.session(sessions[-1]).json()["turn"] == 1
        delete(server, sessions[:2])
        assert ready(server) == 200
    assert history(server, model, kept) == ["first"]


async def test_a_delete_with_no_room_to_zero_at_once_still_does(monkeypatch):
    variables, failures = store_variables("sqlite"), iter(range(2))
    folder = Path(variables["AGENT_STORE_URL"].removeprefix("sqlite:///")).parent

    def transact(db, work, transact=writer._transact):
        if next(failures, None) is not None:
            error = sqlite3.OperationalError()
            error.sqlite_errorname = "SQLITE_FULL"
            raise error
        return transact(db, work)

    async with opened("sqlite", variables) as store:
        await write(store, key := Key("ana", "chat"), put={"a": b"secret" * 200_000})
        monkeypatch.setattr(writer, "_transact", transact)
        assert await store.delete(key)
        await store.scrub()
        assert not any(b"secret" in file.read_bytes() for file in folder.iterdir())
    assert stored_bytes("sqlite", variables) == 0
