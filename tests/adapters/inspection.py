"""Looks at what an adapter stored in SQLite, and at what it refuses to start with."""

import json
import sqlite3
import subprocess
import zlib
from contextlib import closing

from tests.harness.projects import project_environment
from tests.sessions.stored import newest_snapshot

NEWEST = """
    SELECT agent_parts.rowid, data FROM agent_parts JOIN agent_sessions ON id = session
    WHERE session_id = ? AND name LIKE 'snapshot/%' ORDER BY length(name) DESC, name DESC
"""
TRY_EACH = """
import json
from app import agent
from app.server.adapters.contract import Setup
from app.server.core.errors import StartupError
from app.server.project import adapter as Adapter

def refusal(build):
    try:
        Adapter(build, Setup())
    except StartupError as error:
        return str(error)

print(json.dumps({name: refusal(build) for name, build in agent.BUILDERS.items()}))
"""


def _database(server):
    path = server.variables["AGENT_STORE_URL"].removeprefix("sqlite:///")
    return closing(sqlite3.connect(path, isolation_level=None, timeout=30))


def snapshot(server, session):
    """The JSON text of the session's newest snapshot."""
    return newest_snapshot(server.variables["AGENT_STORE_URL"].removeprefix("sqlite:///"), session)


def replace_state(server, session, native):
    """Give the snapshot another adapter state, validly sealed. Restart the server to load it."""
    body = json.dumps(json.loads(snapshot(server, session)) | {"native": native}).encode()
    sealed = b'{"format":1,"crc32":%d}\n%b' % (zlib.crc32(body), body)
    with _database(server) as database:
        row = database.execute(NEWEST, [session]).fetchall()[0][0]
        database.execute("UPDATE agent_parts SET data = ? WHERE rowid = ?", [sealed, row])


def refusals(project):
    """The start-up error of each of the agent file's BUILDERS, from one process."""
    done = subprocess.run(
        [project.python, "-c", TRY_EACH],
        cwd=project.path,
        env=project_environment(OPENAI_API_KEY="unused", OPENAI_BASE_URL="http://127.0.0.1:1"),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
