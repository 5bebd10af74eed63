"""DBOS reaches PostgreSQL by the URLs that the store takes, and says so when it cannot."""

from contextlib import closing

import pytest
import sqlalchemy as sa

from app.server.core.errors import StartupError
from app.server.extras.jobs.dbos_database import Database
from app.server.extras.jobs.webhooks import load_receiver
from tests.harness import new_id
from tests.stores.test_hosted import host, with_options  # noqa: F401

pytestmark = pytest.mark.xdist_group("hosted")


def asked(url, query):
    with closing(Database(url)) as database, database.engine.connect() as db:
        return db.scalar(sa.text(query))


@pytest.fixture
def postgres(host):  # noqa: F811
    return host


@pytest.mark.parametrize(
    ("options", "encrypted"),
    [("ssl=true", True), ("ssl=false", False), ("supa=base-pooler.x&keepalives=1", True)],
)
def test_options_of_other_clients(postgres, options, encrypted):
    url = with_options(postgres, options)["AGENT_STORE_URL"]
    assert asked(url, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()") == encrypted


@pytest.mark.parametrize("options", ["sslrootcert=system", "channel_binding=require"])
def test_the_servers_certificate_is_checked(postgres, monkeypatch, options):
    url = with_options(postgres, options)["AGENT_STORE_URL"]
    with pytest.raises(sa.exc.OperationalError, match="certificate verify failed"):
        Database(url)
    monkeypatch.setenv("SSL_CERT_FILE", str(postgres.folder / "data" / "server.crt"))
    assert asked(url, "SELECT 1") == 1


def test_stores_in_two_schemas_share_no_tables(postgres):
    urls = [postgres.empty_store()["AGENT_STORE_URL"] for _ in range(2)]
    with closing(Database(urls[0])) as first, closing(Database(urls[1])) as second:
        assert first.schema != second.schema


def test_a_role_that_may_make_no_schema_is_told_the_remedy(postgres):
    postgres.sql(f"CREATE ROLE {(role := f'r{new_id()}')} LOGIN PASSWORD '100%s ure'")
    url = f"postgres://{role}:100%s ure@127.0.0.1:{postgres.port}/postgres"
    with pytest.raises(StartupError, match="CREATE SCHEMA") as refusal:
        Database(url)
    postgres.sql(str(refusal.value).partition("run: ")[2].replace("<the role>", role))
    assert asked(url, "SELECT current_user") == role


@pytest.mark.parametrize("url", ["redis://:hunter2@127.0.0.1", "sqlite:///:memory:", "jobs.db"])
def test_another_kind_of_url_is_refused(url):
    with pytest.raises(StartupError, match="Set AGENT_JOBS_URL"):
        Database(url)


@pytest.mark.parametrize(
    ("url", "secret", "named"),
    [
        ("127.0.0.1/hook", "whsec_" + "A" * 44, "AGENT_WEBHOOK_URL"),
        *(
            ("http://127.0.0.1/hook", secret, "AGENT_WEBHOOK_SECRET")
            for secret in ("", "whsec_AAAA", "a long secret, but it is not in base64 at all")
        ),
    ],
)
def test_a_bad_webhook_setting_is_named(monkeypatch, url, secret, named):
    monkeypatch.setenv("AGENT_WEBHOOK_URL", url)
    monkeypatch.setenv("AGENT_WEBHOOK_SECRET", secret)
    with pytest.raises(SystemExit, match=f"Bad setting {named}"):
        load_receiver()
