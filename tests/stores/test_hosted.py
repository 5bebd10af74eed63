"""PostgreSQL as hosts offer it: their URLs, TLS and public roles."""

import asyncio
import re
import socket
import subprocess
from functools import partial
from itertools import product
from types import SimpleNamespace

import pytest

from app.server.stores.contract import Change, Key
from tests.harness.stores import PASSWORD, Postgres
from tests.stores.storage import opened, write
from tests.stores.test_opening import refusal

pytestmark = pytest.mark.xdist_group("hosted")
KEY = Key("ana", "chat")


class Hosted(Postgres):
    def prepare(self):
        super().prepare()
        command = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=host -keyout data/server.key"
        command += " -addext subjectAltName=IP:127.0.0.1 -out data/server.crt"
        subprocess.run(command.split(), cwd=self.folder, user=self.user, check=True, umask=0o077)

    def command(self):
        return [*super().command(), "-cssl=on"]


@pytest.fixture(scope="module")
def host():
    yield (server := Hosted())
    server.remove()


def with_options(host, options):
    return {"AGENT_STORE_URL": f"{host.empty_store()['AGENT_STORE_URL']}&{options}"}


@pytest.mark.parametrize(
    ("options", "encrypted", "warning"),
    [
        ("sslmode=require&channel_binding=prefer", True, ""),
        ("ssl=require", True, ""),
        ("ssl=true&connect_timeout=10", True, ""),
        ("ssl=false&connect_timeout=0", False, ""),
        ("pgbouncer=true&supa=base-pooler.x&prepared_statement_cache_size=0", True, ""),
        ("keepalives=1&keepalives_idle=30&gssencmode=disable", True, "keepalives_idle"),
    ],
)
async def test_options_of_other_clients(host, caplog, options, encrypted, warning):
    async with opened(
        "postgres", with_options(host, f"{options}&application_name=a%20b%2Bc")
    ) as store:
        await write(store, KEY)
        asked = """SELECT ssl, current_setting('application_name')
            FROM pg_stat_ssl WHERE pid = pg_backend_pid()"""
        assert tuple((await store._rows(asked))[0]) == (encrypted, "a b+c")
    assert warning in caplog.text if warning else not caplog.text


async def test_the_systems_certificates_vouch_for_the_server(host):
    variables = with_options(host, "sslmode=verify-full&sslrootcert=system")
    assert "certificate verify failed" in await refusal("postgres", variables)
    trusted = {"SSL_CERT_FILE": host.folder / "data" / "server.crt"}
    async with opened("postgres", variables | trusted) as store:
        await store.ping()


@pytest.mark.parametrize("mode", ["sslmode=require", "sslmode=prefer", "PGCHANNELBINDING"])
async def test_channel_binding_is_met_by_checking_the_servers_certificate(host, mode):
    certificate, asked = host.folder / "data" / "server.crt", {}
    if "=" in mode:
        options = f"{mode}&channel_binding=require"
    else:
        options, asked = "sslmode=require", {mode: "require"}
    variables = with_options(host, options) | asked
    assert re.search("verify failed.*sslrootcert=", await refusal("postgres", variables))
    named = with_options(host, f"{options}&sslrootcert={certificate}") | asked
    for trusting in (variables | {"SSL_CERT_FILE": certificate}, named):
        async with opened("postgres", trusting) as store:
            await store.ping()
    named["AGENT_STORE_URL"] = named["AGENT_STORE_URL"].replace("@127.0.0.1", "@localhost")
    assert "mismatch" in await refusal("postgres", named)


@pytest.mark.parametrize(
    "option", ["require_auth=scram-sha-256", "gssencmode=require", "sslcertmode=require"]
)
async def test_a_safeguard_that_cannot_be_kept_is_refused(host, option):
    assert f"cannot enforce {option}" in await refusal("postgres", with_options(host, option))


async def test_tls_options_hold_beside_the_systems_certificates(host, tmp_path):
    trusted = {"SSL_CERT_FILE": host.folder / "data" / "server.crt"}
    old = with_options(host, "sslrootcert=system&ssl_max_protocol_version=TLSv1.2")
    async with opened("postgres", old | trusted) as store:
        asked = "SELECT version FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
        assert (await store._rows(asked))[0][0] == "TLSv1.2"
    revoked = with_options(host, f"sslrootcert=system&sslcrl={tmp_path}/missing")
    assert "No such file" in await refusal("postgres", revoked | trusted)


async def test_connect_timeout_limits_the_wait_for_a_silent_server():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://ana@127.0.0.1:{silent.getsockname()[1]}/db?connect_timeout=1"
        async with asyncio.timeout(7):  # without it, start-up waits for 8 s
            assert "did not answer" in await refusal("postgres", {"AGENT_STORE_URL": url})


@pytest.fixture(scope="module")
def roles(host):
    host.sql(f"""CREATE ROLE anon; CREATE ROLE authenticated; CREATE ROLE readers ROLE anon;
        CREATE ROLE runtime LOGIN PASSWORD '{PASSWORD}'""")


@pytest.fixture
def public(host, roles):
    """A schema that every role may use."""
    variables = host.empty_store()
    sql = partial(host.sql, url=variables["AGENT_STORE_URL"])
    schema = sql("SELECT current_schema")
    sql(f"GRANT USAGE ON SCHEMA {schema} TO PUBLIC")
    runtime = {"AGENT_STORE_URL": variables["AGENT_STORE_URL"].replace("//agent:", "//runtime:")}
    return SimpleNamespace(owner=variables, runtime=runtime, sql=sql, schema=schema)


def assert_closed(public):
    statements = ["SELECT head FROM agent_sessions", "SELECT data FROM agent_parts"]
    statements += ["INSERT INTO agent_schema VALUES (9)", "TRUNCATE agent_parts"]
    for role, statement in product(("anon", "authenticated"), statements):
        with pytest.raises(subprocess.CalledProcessError) as caught:
            public.sql(f"SET ROLE {role}; {statement}")
        assert "permission denied for table" in caught.value.stderr


@pytest.mark.parametrize("grantees", ["anon, authenticated", "PUBLIC"])
async def test_the_public_roles_do_not_get_new_tables(public, grantees):
    for kind in ("TABLES", "SEQUENCES"):
        grant = f"GRANT ALL ON {kind} TO {grantees}, runtime"
        public.sql(f"ALTER DEFAULT PRIVILEGES IN SCHEMA {public.schema} {grant}")
    async with opened("postgres", public.owner):
        assert_closed(public)
    assert (
        public.sql("SELECT has_sequence_privilege('anon', 'agent_sessions_id_seq', 'UPDATE')")
        == "f"
    )
    async with opened("postgres", public.runtime) as store:
        await write(store, KEY, put={"a": b"1"})


@pytest.mark.parametrize("cure", ["the remedy", "a start as the owner"])
async def test_open_tables_are_closed_or_refused(public, cure):
    async with opened("postgres", public.owner) as store:
        await write(store, KEY)
    public.sql(f"""GRANT ALL ON ALL TABLES IN SCHEMA {public.schema} TO anon, runtime;
        GRANT SELECT (data) ON agent_parts TO authenticated""")
    message = await refusal("postgres", public.runtime)
    if cure == "the remedy":
        public.sql(re.search("REVOKE.*;", message)[0])
    else:
        async with opened("postgres", public.owner):
            pass
    assert_closed(public)
    assert public.sql("SELECT max(version) FROM agent_schema") == "1"  # older replicas still start
    async with opened("postgres", public.runtime) as store:
        assert await store.delete(KEY)


async def test_a_right_that_comes_from_another_role_is_refused_while_it_is_of_use(public):
    async with opened("postgres", public.owner):
        public.sql("GRANT SELECT ON agent_parts TO readers")
    assert "lets anon read" in await refusal("postgres", public.owner)
    public.sql("ALTER TABLE agent_parts ENABLE ROW LEVEL SECURITY")
    async with opened("postgres", public.owner):
        public.sql("CREATE POLICY everyone ON agent_parts USING (true)")
    assert "lets anon read" in await refusal("postgres", public.owner)
    public.sql(f"REVOKE USAGE ON SCHEMA {public.schema} FROM PUBLIC")
    async with opened("postgres", public.owner):
        pass


@pytest.mark.parametrize(
    ("default", "flush", "setting"),
    [("on", False, "off"), ("off", True, "on"), ("remote_apply", True, "remote_apply")],
)
async def test_a_commit_waits_for_the_disk_unless_told_not_to(host, default, flush, setting):
    variables = host.empty_store()
    variables["AGENT_STORE_URL"] += f"%20-csynchronous_commit%3D{default}"
    async with opened("postgres", variables) as store:
        at_commit = """CREATE TABLE seen (setting text);
            CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO seen VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
            CREATE CONSTRAINT TRIGGER t AFTER UPDATE OR DELETE ON agent_sessions INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION note()"""
        host.sql(at_commit, url := variables["AGENT_STORE_URL"])
        await store.commit(await store.acquire(KEY), Change(b"h", 1, flush=flush), release=True)
        await store.delete(KEY)
        assert host.sql("SELECT * FROM seen", url).split() == [setting, setting if flush else "on"]
