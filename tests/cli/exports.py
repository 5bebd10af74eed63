"""Lines of an export, and a user's memory, to fill a store with."""

import json
import zlib

from app.server.core.memory import Item
from app.server.core.settings import Settings
from app.server.extras.memory.items import Entry, Limits
from app.server.extras.memory.storage import Storage
from app.server.sessions.formats import Head, decode, encode
from app.server.sessions.values import StoredValue
from app.server.stores.contract import shelf
from tests.harness import FRAMEWORKS
from tests.stores.make_fixtures import FIXTURES
from tests.stores.storage import (
    with_store,
)

LINES = [(FIXTURES / f"{name}.jsonl").read_text().strip() for name in sorted(FRAMEWORKS)]


def changed(line, **fields):
    return json.dumps(json.loads(line) | fields)


def value_line(user, name, space, value):
    """As format 2 exported it."""
    head = encode(Head(notes=value, updated_at=1))
    names = {"user": shelf(user, space), "session_id": name}
    return changed(LINES[0], **names, crc32=zlib.crc32(head), head=head.decode(), parts={})


def values_in(export):
    lines = map(json.loads, export.stdout.splitlines())
    return {line["session_id"]: decode(StoredValue, line["head"].encode()).notes for line in lines}


def remember(kind, run, user, *texts):
    """Returns the texts in the user's memory, after adding these."""

    async def work(store):
        storage = Storage(Settings(), Limits(), store)
        for text in texts:
            await storage.write(user, {text[:9]: Entry.of(Item(text[:9], text, 1, (), "", 1, 1))})
        return [entry.item.text for entry in await storage.read(user)]

    return with_store(kind, run.variables, work)
