"""Keeps the tables from `anon` and `authenticated`.

Supabase's HTTP API acts as these roles, and a database may grant them every new table.
"""

from contextlib import suppress

from asyncpg import Connection, InsufficientPrivilegeError  # type: ignore[import-untyped, unused-ignore]

from ...core.errors import StartupError

TABLES = "agent_sessions, agent_parts, agent_schema"
GRANTED = """
    FROM pg_roles AS r, pg_class AS t
    WHERE rolname IN ('anon', 'authenticated') AND t.oid = ANY ($1::text[]::regclass[])
    AND (has_any_column_privilege(r.oid, t.oid, 'SELECT, INSERT, UPDATE, REFERENCES')
        OR has_table_privilege(r.oid, t.oid, 'DELETE, TRUNCATE, TRIGGER'))"""
# A grant is of no use without the schema, or under row security that has no policy for the role.
USABLE = """
    AND has_schema_privilege(r.oid, relnamespace, 'USAGE')
    AND (NOT relrowsecurity OR rolbypassrls OR EXISTS (
        SELECT FROM pg_policy, unnest(polroles) AS given WHERE polrelid = t.oid
        AND CASE WHEN given = 0 THEN true ELSE pg_has_role(r.oid, given, 'USAGE') END))"""


async def shut_out_public_roles(db: Connection) -> None:
    """Other roles keep what they were granted by name."""
    if roles := await _roles(db, GRANTED):
        sequence = await db.fetchval("SELECT pg_get_serial_sequence('agent_sessions', 'id')")
        await _revoke(db, f"{TABLES}, {sequence}", roles)
        if await _roles(db, GRANTED + USABLE):
            await _revoke(db, f"{TABLES}, {sequence}", "PUBLIC")
        if roles := await _roles(db, GRANTED + USABLE):
            raise StartupError(
                f"PostgreSQL lets {roles} read or change every conversation, and the role in "
                f"AGENT_STORE_URL cannot stop that. As the tables' owner, run: REVOKE ALL ON "
                f"{TABLES} FROM PUBLIC, {roles}; If they have the right as members of another "
                "role, revoke that, or keep the tables in a schema that they may not use."
            )


async def _roles(db: Connection, condition: str) -> str | None:
    sql = f"SELECT string_agg(DISTINCT rolname, ', ') {condition}"
    roles: str | None = await db.fetchval(sql, TABLES.split(", "))
    return roles


async def _revoke(db: Connection, objects: str, roles: str) -> None:
    with suppress(InsufficientPrivilegeError):
        async with db.transaction():
            await db.execute(f"REVOKE ALL ON {objects} FROM {roles} CASCADE")
