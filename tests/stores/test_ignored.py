"""Git is never offered SQLite's files, and the owner's stay as they are."""

import subprocess

import pytest

from app.server import Settings
from app.server.stores.cache import Cache
from app.server.stores.sqlite.store import SqliteStore


@pytest.mark.parametrize(
    ("guest", "url", "path"),
    [
        (True, None, ".agent-server/sessions.db"),
        (False, "sqlite:///var/chats [1].db", "var/chats [1].db"),
    ],
)
async def test_a_folder_that_the_store_makes_is_ignored(tmp_path, monkeypatch, guest, url, path):
    monkeypatch.chdir(tmp_path)
    subprocess.run(["git", "init", "-q"], check=True)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/theirs.csv").touch()
    store = SqliteStore(Settings(store_url=url), Cache(0, 0), guest)
    await store.open()
    await store.ping()
    offered = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], text=True)
    await store.close()
    assert (tmp_path / path).exists()
    assert offered.split() == ["data/theirs.csv"]
