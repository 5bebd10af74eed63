"""What a store holds for a session."""

import sqlite3
from contextlib import closing

from app.server.sessions.envelope import unseal
from app.server.sessions.formats import Head, decode, snapshot_name
from app.server.sessions.snapshots import apply_delta, is_delta
from app.server.stores.contract import Key

KEY = Key("ana", "a")


def audited(server, key=KEY):
    """The head and the parts in memory, which must be exactly those that it names and counts."""
    stored = server.cache.get(key)
    head, parts = decode(Head, stored.head), stored.parts
    assert sorted(parts) == sorted(head.part_names())
    assert sum(map(len, parts.values())) == head.size + sum(head.files.values())
    return head, parts


def newest_snapshot(path, session):
    """Its JSON text, from a SQLite file."""
    with closing(sqlite3.connect(path, timeout=30)) as database:
        query = "SELECT id, head FROM agent_sessions WHERE session_id = ? AND head IS NOT NULL"
        row, data = database.execute(query, [session]).fetchone()
        query = "SELECT name, data FROM agent_parts WHERE session = ?"
        parts = dict(database.execute(query, [row]))
    head, text = decode(Head, data), b""
    for turn in head.chain(max(head.checkpoints)):
        body = unseal(parts[snapshot_name(turn)])
        text = apply_delta(text, body, check=True) if is_delta(body) else body
    return text.decode()
