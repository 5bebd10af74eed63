"""SQLite's text search, over texts that need not have been stored."""

import asyncio
import sqlite3
from collections.abc import Sequence
from contextlib import closing

from .store import SqliteStore


class SearchingSqliteStore(SqliteStore):
    async def rank(self, words: Sequence[str], texts: Sequence[str]) -> list[int]:
        return await asyncio.to_thread(_rank, words, texts)


def _rank(words: Sequence[str], texts: Sequence[str]) -> list[int]:
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE texts USING fts5(text, tokenize = porter, content = '')")
        db.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", enumerate(texts))
        query = " OR ".join('"' + word.replace('"', '""') + '"' for word in words)
        sql = "SELECT rowid FROM texts WHERE texts MATCH ? ORDER BY rank, rowid"
        return [place for (place,) in db.execute(sql, (query,))]
