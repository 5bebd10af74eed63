"""Start-up: URLs, schemas and warnings."""

import asyncio
import re
import socket
import sqlite3
from contextlib import closing
from urllib.parse import quote

import pytest

from app.server.core.errors import StartupError
from app.server.core.settings import Settings
from app.server.stores.contract import Change, Key
from app.server.stores.postgres import schema as postgres_schema
from app.server.stores.sqlite import schema as sqlite_schema
from tests.harness import new_id
from tests.harness.stores import PASSWORD, Redis, service, store_variables
from tests.stores.storage import CLASSES, SHARED, eventually, opened, redis_client, sql, write

KEY = Key("ana", "chat")
MIGRATIONS = {"sqlite": sqlite_schema.MIGRATIONS, "postgres": postgres_schema.MIGRATIONS}


async def refusal(kind, variables):
    with pytest.raises(StartupError) as caught:
        async with opened(kind, variables):
            pass
    return str(caught.value)


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.mark.parametrize(
    ("kind", "url"),
    [
        *((kind, "mysql://ana:hunter2@{host}/db") for kind in CLASSES),
        *((kind, "") for kind in ("postgres", "redis", "agentcore")),
        ("sqlite", "sqlite:///:memory:"),
        ("sqlite", "sqlite://two-slashes.db"),
        ("postgres", "postgresql://ana:hunter2@{host}/db"),
        ("postgres", "postgresql://ana:a@hunter2@{host}/db"),
        ("postgres", "postgresql://ana:hunter2/a@{host}/db"),
        ("postgres", "postgresql://ana:hunter2#a@{host}/db"),
        ("postgres", "postgresql://ana:hunter2?a@{host}/db"),
        ("postgres", "postgresql://ana:hunter2@{host}x/db"),
        ("postgres", "postgresql://ana:hunter2@{host}/db?sslmode=sure"),
        ("postgres", "postgresql://ana:hunter2@{host}/db?ssl=sure"),
        ("postgres", "postgresql://ana:hunter2@{host}/db?connect_timeout=soon"),
        ("redis", "redis://:hunter2@{host}/0"),
        ("redis", "redis://:hunter2/a@{host}/0"),
        ("redis", "redis://ana:hunter2?a@{host}/0"),
        ("redis", "redis://:hunter2@{host}x/0"),
        ("redis", "redis://:hunter2@{host}/0?unknown=1"),
        ("agentcore", "agentcore://short"),
    ],
)
async def test_a_bad_or_unreachable_url_is_named_without_its_password(kind, url, closed_port):
    message = await refusal(kind, {"AGENT_STORE_URL": url.format(host=f"127.0.0.1:{closed_port}")})
    assert "AGENT_STORE_URL" in message
    assert "hunter2" not in message


@pytest.mark.parametrize("kind", ["postgres", "redis"])
async def test_a_wrong_password_is_said_to_be_wrong(kind):
    url = store_variables(kind)["AGENT_STORE_URL"].replace(PASSWORD, "hunter2")
    message = await refusal(kind, {"AGENT_STORE_URL": url})
    assert "password" in message
    assert "hunter2" not in message


async def test_a_redis_database_must_be_a_number():
    assert "6379/0" in await refusal("redis", {"AGENT_STORE_URL": service("redis").url("sessions")})


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"AGENT_STORE_URL": "agentcore://unknown-0123456789"}, "ResourceNotFound"),
        ({"AWS_REGION": None}, "specify a region"),
        ({"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}, "locate credentials"),
    ],
)
async def test_agentcore_says_what_is_missing(change, reason, tmp_path):
    no_profile = dict.fromkeys(
        ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], tmp_path / "none"
    )
    assert reason in await refusal("agentcore", store_variables("agentcore") | no_profile | change)


async def test_agentcore_refuses_several_workers():
    assert "single worker" in await refusal("agentcore", {"WEB_CONCURRENCY": "2"})


async def test_sqlite_needs_no_set_up(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with opened("sqlite", {}) as store:
        await write(store, KEY)
    file = tmp_path / "data" / "sessions.db"
    assert file.stat().st_mode & 0o077 == 0
    with closing(sqlite3.connect(file)) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == ("wal",)


@pytest.mark.parametrize(("setting", "levels"), [("", "1,2"), (" NORMAL", "1,1")])
async def test_sqlite_flushes_each_saved_turn_unless_told_not_to(setting, levels):
    variables = store_variables("sqlite") | {"AGENT_SQLITE_SYNCHRONOUS": setting}
    async with opened("sqlite", variables) as store:
        sql("sqlite", variables, "CREATE TABLE seen (level)")
        note = "INSERT INTO seen SELECT * FROM pragma_synchronous"
        sql(
            "sqlite",
            variables,
            f"CREATE TRIGGER t AFTER UPDATE ON agent_sessions BEGIN {note}; END",
        )
        lease = await store.acquire(KEY)
        await store.commit(lease, Change(b"running", 1, flush=False), release=False)
        await store.commit(lease, Change(b"saved", 2), release=True)
    assert sql("sqlite", variables, "SELECT group_concat(level) FROM seen") == levels


@pytest.mark.parametrize(
    "sign", ["K_SERVICE", "FOUNDRY_AGENT_SESSION_ID", "AWS_LAMBDA_FUNCTION_NAME", "DYNO"]
)
async def test_sqlite_needs_a_path_where_the_disk_is_discarded(sign, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert re.search(f"{sign}.*AGENT_STORE_URL", await refusal("sqlite", {sign: "a"}))
    async with opened("sqlite", {sign: "a", "AGENT_STORE_URL": "sqlite:///kept.db"}):
        assert not (tmp_path / "data").exists()


async def test_sqlite_leaves_a_file_that_is_no_database(tmp_path):
    file = tmp_path / "my notes é.txt"
    file.write_text("Not a database. " * 100)
    assert str(file) in await refusal("sqlite", {"AGENT_STORE_URL": f"sqlite:///{file}"})
    assert file.read_text() == "Not a database. " * 100
    assert str(tmp_path) in await refusal("sqlite", {"AGENT_STORE_URL": f"sqlite:///{tmp_path}"})


async def test_postgres_needs_no_right_to_create_once_the_tables_exist():
    variables, role, password = store_variables("postgres"), f"r{new_id()}", "p@ss/w?rd#%"
    async with opened("postgres", variables):
        schema = sql("postgres", variables, "SELECT current_schema")
    grants = f"""CREATE ROLE {role} LOGIN PASSWORD '{password}';
        GRANT USAGE ON SCHEMA {schema} TO {role};
        GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema} TO {role}"""
    sql("postgres", variables, grants)
    login = f"postgres://{role}:{quote(password, safe='')}"
    url = variables["AGENT_STORE_URL"].replace(f"postgresql://agent:{PASSWORD}", login)
    async with opened("postgres", {"AGENT_STORE_URL": url}) as store:
        await write(store, KEY, put={"a": b"1"})
        assert await store.delete(KEY)


@pytest.mark.parametrize("kind", SHARED)
async def test_replicas_can_start_together(kind):
    url = store_variables(kind)["AGENT_STORE_URL"]
    stores = [CLASSES[kind](Settings(store_url=url), None) for _ in range(8)]
    await asyncio.gather(*(store.open() for store in stores))
    await write(stores[0], KEY)
    for store in stores:
        assert await store.head(KEY) == b"head"
        await store.close()


@pytest.mark.parametrize("kind", MIGRATIONS)
async def test_a_migration_runs_once_and_wholly(kind):
    variables, migrations = store_variables(kind), MIGRATIONS[kind]
    async with opened(kind, variables) as store:
        await write(store, KEY)
    sound = ["ALTER TABLE agent_sessions ADD COLUMN added integer"]
    migrations.append(None)
    try:
        for statements in ([*sound, "NOT SQL"], sound, sound):
            migrations[-1] = statements if kind == "sqlite" else ";".join(statements)
            if statements != sound:
                assert "syntax error" in await refusal(kind, variables)
                continue
            async with opened(kind, variables) as store:
                assert await store.head(KEY) == b"head"
    finally:
        migrations.pop()
    assert "newer server" in await refusal(kind, variables)
    assert sql(kind, variables, "SELECT count(*) FROM agent_sessions WHERE added IS NULL") == "1"


@pytest.mark.parametrize("kind", MIGRATIONS)
async def test_start_up_clears_the_lease_of_a_first_turn_that_died(kind):
    variables = store_variables(kind)
    for name, seconds in (("live", 600), ("dead", 0.001)):
        async with opened(kind, variables, lease_seconds=seconds) as store:
            await store.acquire(Key("ana", name))
    await asyncio.sleep(0.01)
    async with opened(kind, variables):
        assert sql(kind, variables, "SELECT min(session_id) FROM agent_sessions") == "live"


async def test_a_newer_redis_schema_is_refused():
    variables = store_variables("redis")
    with redis_client(variables) as client:
        client.set("agent:schema", 2)
        assert "newer server" in await refusal("redis", variables)
        assert client.get("agent:schema") == b"2"


async def test_a_redis_that_could_fail_over_is_refused(request):
    request.addfinalizer((primary := Redis()).remove)
    request.addfinalizer((replica := Redis("--masterauth", PASSWORD)).remove)
    redis_client(variables := primary.empty_store()).config_set("repl-diskless-sync-delay", 0)
    redis_client(replica.empty_store()).replicaof("127.0.0.1", primary.port)
    await eventually(lambda: asyncio.sleep(0, redis_client(variables).info()["connected_slaves"]))
    assert re.search("failover.*AGENT_REDIS_ALLOW_LOSS=true", await refusal("redis", variables))
    async with opened("redis", variables | {"AGENT_REDIS_ALLOW_LOSS": "true"}) as store:
        await store.ping()


async def test_redis_is_checked_for_settings_that_lose_sessions():
    careless = Redis("--maxmemory-policy", "allkeys-lru")
    variables = careless.empty_store()
    accepted = variables | {"AGENT_REDIS_ALLOW_LOSS": "true"}

    async def starts_only_if_accepted(remedy):
        assert re.search(
            f"{remedy}.*AGENT_REDIS_ALLOW_LOSS=true", await refusal("redis", variables)
        )
        async with opened("redis", accepted) as store:
            await store.ping()

    await starts_only_if_accepted("has appendonly no")
    with redis_client(variables) as client:
        client.config_set("maxmemory", "100mb")
        assert "maxmemory-policy noeviction" in await refusal("redis", accepted)
        client.config_set("maxmemory-policy", "volatile-lru", "appendonly", "yes")
        await starts_only_if_accepted("has appendfsync everysec")
        client.config_set("appendfsync", "always", "no-appendfsync-on-rewrite", "yes")
        await starts_only_if_accepted("has no-appendfsync-on-rewrite yes")
        client.config_set("no-appendfsync-on-rewrite", "no")
        async with opened("redis", variables):
            client.execute_command("ACL SETUSER default -info -config")
        await starts_only_if_accepted("does not show")
        client.execute_command("ACL SETUSER default -evalsha")
    assert re.search(
        "must run Lua scripts.*no permissions.*evalsha", await refusal("redis", variables)
    )
    careless.remove()
