"""The PostgreSQL tables, and how an older database is brought up to date."""

from asyncpg import Connection, InsufficientPrivilegeError  # type: ignore[import-untyped, unused-ignore]

from ...core.errors import StartupError
from .access import shut_out_public_roles

# Append only: a database's version is the number of these that it has had.
MIGRATIONS = [
    """
    CREATE TABLE agent_sessions (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        user_id text COLLATE "C" NOT NULL,
        session_id text COLLATE "C" NOT NULL,
        updated_at bigint,
        lease text,
        lease_ends timestamptz NOT NULL DEFAULT 'epoch',
        cancelled boolean NOT NULL DEFAULT false,
        head bytea,
        UNIQUE (user_id, session_id)
    );
    CREATE INDEX agent_sessions_by_user ON agent_sessions (user_id, updated_at, session_id);
    CREATE INDEX agent_sessions_by_age ON agent_sessions (updated_at);
    CREATE TABLE agent_parts (
        session bigint NOT NULL REFERENCES agent_sessions ON DELETE CASCADE,
        name text COLLATE "C" NOT NULL,
        data bytea NOT NULL,
        PRIMARY KEY (session, name)
    );
    -- Much quicker than the default, on servers that have it.
    DO $$ BEGIN
        EXECUTE 'ALTER TABLE agent_parts ALTER data SET COMPRESSION lz4';
    EXCEPTION WHEN feature_not_supported OR syntax_error THEN NULL;
    END $$;
    """,
]
# These are no new version, so an older server can go on. What it writes is put in doubt, since it
# does not raise `revision`. A row whose `tags` are NULL is no session.
TAGS = """
    ALTER TABLE agent_sessions
        ADD revision bigint NOT NULL DEFAULT 0, ADD tags text COLLATE "C" DEFAULT '';
    CREATE INDEX agent_sessions_by_tags
        ON agent_sessions (tags, updated_at, user_id, session_id) WHERE tags IS NOT NULL;
    CREATE INDEX agent_sessions_by_users_tags
        ON agent_sessions (user_id, tags, updated_at, session_id) WHERE tags IS NOT NULL;
    CREATE OR REPLACE FUNCTION agent_doubt_tags() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN new.tags := ''; RETURN new; END $$;
    CREATE TRIGGER agent_doubt_tags BEFORE UPDATE OF head ON agent_sessions FOR EACH ROW
        WHEN (new.revision = old.revision) EXECUTE FUNCTION agent_doubt_tags()"""
HAS_TAGS = """SELECT true FROM pg_attribute
    WHERE attrelid = 'agent_sessions'::regclass AND attname = 'tags'"""


async def migrate(db: Connection) -> None:
    async with db.transaction(isolation="read_committed"):
        # Replicas that start together take turns.
        await db.execute("SELECT pg_advisory_xact_lock(hashtext('agent_schema'))")
        # Not IF NOT EXISTS, which needs the right to create tables even when it does nothing.
        if not await db.fetchval("SELECT to_regclass('agent_schema')"):
            await db.execute("CREATE TABLE agent_schema (version integer PRIMARY KEY)")
        version = await db.fetchval("SELECT coalesce(max(version), 0) FROM agent_schema")
        if version > len(MIGRATIONS):
            raise StartupError(
                f"The database has schema {version}, from a newer server. Update this one."
            )
        for number, statements in enumerate(MIGRATIONS[version:], version + 1):
            await db.execute(statements)
            await db.execute("INSERT INTO agent_schema VALUES ($1)", number)
        if not await db.fetchval(HAS_TAGS):
            try:
                await db.execute(TAGS)
            except InsufficientPrivilegeError:
                raise StartupError(
                    "The role in AGENT_STORE_URL may not add an index. Start once as the tables' "
                    f"owner, or run as that: {' '.join(TAGS.split())};"
                ) from None
        await shut_out_public_roles(db)  # before anyone can see a new table
        # What processes that were killed in a session's first turn left behind.
        await db.execute(
            "DELETE FROM agent_sessions WHERE updated_at IS NULL AND lease_ends < now()"
        )
