"""SQLite's index of sessions by their tags."""

import json
from collections.abc import Mapping
from sqlite3 import Connection

from ..contract import SESSIONS, Key
from ..tags import Filed, Mark, Query
from .traces import unpadded

# `sets` steps from each set of tags in the index to the next.
TAGGED = """
    WITH RECURSIVE sets (tags) AS (
        SELECT '' UNION ALL SELECT (
            SELECT tags FROM agent_sessions WHERE {whose} tags > sets.tags ORDER BY tags LIMIT 1
        ) FROM sets WHERE tags IS NOT NULL
    ), found AS (
        SELECT s.id FROM sets CROSS JOIN agent_sessions AS s ON s.id IN (
            SELECT id FROM agent_sessions WHERE {whose} tags = sets.tags AND {before}
            ORDER BY updated_at DESC, user_id DESC, session_id DESC LIMIT :limit
        ) WHERE sets.tags = '' OR NOT EXISTS (
            SELECT 1 FROM json_each(:wanted) AS choice WHERE NOT EXISTS (
                SELECT 1 FROM json_each(choice.value) AS tag
                WHERE instr(char(10) || sets.tags || char(10), char(10) || tag.value || char(10))
        )) ORDER BY updated_at DESC, user_id DESC, session_id DESC LIMIT :limit
    ) SELECT updated_at, user_id, session_id, CAST(head AS BLOB), tags
    FROM found CROSS JOIN agent_sessions USING (id)"""
EVERYONES = TAGGED.format(
    whose="", before="(updated_at, user_id, session_id) < (:updated_at, :user, :session_id)"
)
ONE_USERS = TAGGED.format(
    whose="user_id = :whose AND", before="(updated_at, session_id) < (:updated_at, :session_id)"
)


def tagged(db: Connection, query: Query) -> list[Filed]:
    values = {"whose": query.user, "limit": query.limit, "wanted": json.dumps(query.wanted)}
    sql = EVERYONES if query.user is None else ONE_USERS
    rows = db.execute(sql, values | query.before._asdict()).fetchall()
    return sorted((Filed(Mark(*row[:3]), unpadded(row[3]), row[4]) for row in rows), reverse=True)


def retag(db: Connection, tags: Mapping[Filed, str]) -> None:
    sql = """UPDATE agent_sessions SET tags = ?4, revision = revision + 1,
            head = iif(?4 IS NULL, head, padded(?3, ?4))
        WHERE user_id = ?1 AND session_id = ?2 AND substr(CAST(head AS BLOB), -length(?3)) = ?3"""
    rows = [
        (*row.mark[1:], row.head, its if Key.from_stored(row.mark[1:]).space == SESSIONS else None)
        for row, its in tags.items()
    ]
    db.executemany(sql, rows)
