"""PostgreSQL's index of sessions by their tags."""

from typing import Any

from ..tags import Query

# `sets` steps from each set of tags in the index to the next. Ranges stand in for equalities, so
# that only the right index has the order, whatever the planner believes about the rows.
TAGGED = """
    WITH RECURSIVE sets (tags) AS (
        SELECT '' COLLATE "C" UNION ALL SELECT (
            SELECT tags FROM agent_sessions WHERE tags IS NOT NULL AND {after}
            ORDER BY {first} LIMIT 1
        ) FROM sets WHERE tags IS NOT NULL
    ), found AS (
        SELECT page.* FROM sets, LATERAL (
            SELECT updated_at, user_id, session_id, tags FROM agent_sessions
            WHERE tags IS NOT NULL AND updated_at IS NOT NULL AND {within}
            ORDER BY {falling} LIMIT $1
        ) AS page WHERE sets.tags = '' OR sets.tags IS NOT NULL AND NOT EXISTS (
            SELECT FROM unnest($2::text[]) AS choice
            WHERE NOT string_to_array(choice, chr(10)) && string_to_array(sets.tags, chr(10))
        ) ORDER BY 1 DESC, 2 DESC, 3 DESC LIMIT $1
    ) SELECT updated_at, user_id, session_id, tags, (
        SELECT head FROM agent_sessions WHERE user_id = found.user_id AND session_id = found.session_id
    ) FROM found ORDER BY 1 DESC, 2 DESC, 3 DESC"""
EVERYONES = TAGGED.format(
    first="tags",
    after="tags > sets.tags",
    within="tags >= sets.tags AND (tags, updated_at, user_id, session_id) < (sets.tags, $3, $4, $5)",
    falling="tags DESC, updated_at DESC, user_id DESC, session_id DESC",
)
ONE_USERS = TAGGED.format(
    first="tags, updated_at, session_id",
    after="user_id = $4 AND tags > sets.tags",
    within="""user_id = $4 AND tags >= sets.tags
        AND (tags, updated_at, session_id) < (sets.tags, $3, $5)""",
    falling="tags DESC, updated_at DESC, session_id DESC",
)
RETAG = """
    WITH free AS (
        SELECT id, given.tags FROM agent_sessions AS s
        JOIN unnest($1::text[], $2::text[], $3::bytea[], $4::text[])
            AS given (user_id, session_id, head, tags) USING (user_id, session_id)
        WHERE s.head = given.head FOR NO KEY UPDATE OF s SKIP LOCKED
    ) UPDATE agent_sessions AS s SET tags = CASE WHEN strpos(user_id, chr(31)) = 0 THEN free.tags END
    FROM free WHERE s.id = free.id RETURNING set_config('synchronous_commit', 'off', true)"""


def statement(query: Query) -> tuple[Any, ...]:
    """With its values."""
    wanted, (at, user, session_id) = ["\n".join(it) for it in query.wanted], query.before
    if query.user is None:
        return EVERYONES, query.limit, wanted, at, user, session_id
    return ONE_USERS, query.limit, wanted, at, query.user, session_id
