"""Connects to the database in which DBOS keeps its tables."""

import os
import re
import ssl
import threading
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote

import psycopg
import sqlalchemy as sa

from ...core.errors import StartupError

SCHEMA = "agent_jobs"
POSTGRES = re.compile(
    r"(?i:postgres(ql)?)(\+\w+)?(?P<rest>://([^@/?#]*@)?[^@/?#]*(/[^@?#]*)?)(\?(?P<query>[^#]*))?"
)
STRAY = re.compile(r"%(?![0-9a-fA-F]{2})| ")
SSL_MODES = {"true": "require", "1": "require", "false": "disable", "0": "disable"}
FOR_OTHER_CLIENTS = re.compile(
    r"pgbouncer|supa|(prepared_)?statement_cache_size|connection_limit|pool_timeout"
)
POOL: dict[str, Any] = {"pool_size": 4, "max_overflow": 6, "pool_pre_ping": True}
# Supabase's HTTP API acts as these roles. A right to a table is of no use without its schema.
PUBLIC_ROLES = sa.text("""
    SELECT string_agg(rolname, ', ') FROM pg_roles
    WHERE rolname IN ('anon', 'authenticated') AND has_schema_privilege(oid, :schema, 'USAGE')""")
HAS_SCHEMA = sa.text("SELECT true FROM pg_namespace WHERE nspname = :schema")


class Database:
    def __init__(self, url: str) -> None:
        self.schema = SCHEMA
        self._closed = threading.Event()
        scheme, _, path = url.partition(":///")
        if parts := POSTGRES.fullmatch(url):
            options = _libpq_options(parts["query"] or "")
            # libpq would refuse a stray % or space, and quote the password that has it.
            address = "postgresql" + STRAY.sub(lambda found: quote(found[0]), parts["rest"])
            # Behind a pooler, the next transaction may be on a connection that prepared nothing.
            connect = partial(psycopg.connect, address, prepare_threshold=None, **options)
            self.engine = sa.create_engine("postgresql+psycopg://", creator=connect, **POOL)
            self._prepare_schema()
        elif scheme.lower() == "sqlite" and path and not re.search(r":memory:|\?", path):
            file = Path(path).expanduser().absolute()
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch(0o600)
            self.engine = sa.create_engine(sa.URL.create("sqlite", database=str(file)), **POOL)
            sa.event.listen(self.engine, "connect", _configure_sqlite)
        else:
            raise StartupError(
                "Set AGENT_JOBS_URL to postgresql://user:password@host:5432/database, with any "
                "@ / ? # or % in the password percent-encoded, or to sqlite:///path/jobs.db."
            )
        # DBOS tries a lost database again without end, in threads that the exit waits for.
        connect_to_pool = self.engine.raw_connection

        def connect_unless_closed() -> Any:
            if self._closed.is_set():
                raise RuntimeError("the server has stopped")
            return connect_to_pool()

        vars(self.engine)["raw_connection"] = connect_unless_closed

    def close(self) -> None:
        self._closed.set()
        self.engine.dispose()

    def _prepare_schema(self) -> None:
        with self.engine.begin() as db:
            # Stores in two schemas of one database must not take each other's work.
            if (own := db.scalar(sa.text("SELECT current_schema()"))) not in ("public", None):
                self.schema = f"{own[:50]}_{SCHEMA}"
            named = {"schema": self.schema}
            quoted = db.dialect.identifier_preparer.quote_identifier(self.schema)
            if not db.scalar(HAS_SCHEMA, named) and not _may(db, f"CREATE SCHEMA {quoted}"):
                raise StartupError(
                    "Schedules and webhooks need a schema, which this role may not make. As the "
                    f"database's owner, run: CREATE SCHEMA {quoted} AUTHORIZATION <the role>;"
                )
            if roles := db.scalar(PUBLIC_ROLES, named):
                _may(db, revoke := f"REVOKE ALL ON SCHEMA {quoted} FROM PUBLIC, {roles} CASCADE")
                if roles := db.scalar(PUBLIC_ROLES, named):
                    raise StartupError(
                        f"PostgreSQL lets {roles} use the schema of schedules and webhooks. As its "
                        f"owner, run: {revoke}; If they have the right as members of another role, "
                        "revoke that."
                    )


def _may(db: sa.Connection, statement: str) -> bool:
    try:
        with db.begin_nested():
            db.exec_driver_sql(statement)
    except sa.exc.ProgrammingError:
        return False
    return True


def _libpq_options(query: str) -> dict[str, Any]:
    """With the meaning that the PostgreSQL store gives them."""
    given = dict(parse_qsl(query))
    if mode := given.pop("ssl", "").lower():
        given.setdefault("sslmode", SSL_MODES.get(mode, mode))
    if given.get("channel_binding", os.environ.get("PGCHANNELBINDING")) == "require":
        given |= {"sslmode": "verify-full", "channel_binding": "prefer"}
        given.setdefault("sslrootcert", os.environ.get("PGSSLROOTCERT") or "system")
    if given.get("sslrootcert") == "system":  # psycopg's own OpenSSL looks in other folders
        trusted = ssl.get_default_verify_paths().cafile or "system"
        given |= {"sslmode": "verify-full", "sslrootcert": trusted}
    known = {option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()}
    options = {"connect_timeout": "10"} | {name: given[name] for name in given.keys() & known}
    for name in given.keys() - known:
        if not FOR_OTHER_CLIENTS.fullmatch(name):  # a setting, such as search_path
            setting = re.sub(r"[\\ ]", r"\\\g<0>", f"{name}={given[name]}")
            options["options"] = f"{options.get('options', '')} -c {setting}"
    return options


def _configure_sqlite(connection: Any, record: object) -> None:
    connection.isolation_level = "IMMEDIATE"
    connection.execute("PRAGMA busy_timeout = 30000")
    connection.execute("PRAGMA foreign_keys = ON")
