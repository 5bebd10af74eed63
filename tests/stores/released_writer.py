"""Run in a copy of a release's server: its own store makes the changes that come as JSON lines."""

import asyncio
import json
import sys
from importlib import import_module

from app.server.sessions.formats import Head, decode, encode
from app.server.stores.contract import Change, Key


async def main(kind):
    module = import_module(f"app.server.stores.{kind}.store")
    store = getattr(module, f"{kind.title()}Store")(module.Settings(), None)
    await store.open()
    while line := await asyncio.to_thread(sys.stdin.readline):
        for name, (head, at, release) in json.loads(line).items():
            if head is None:
                await store.delete(Key("local", name))
            elif head == "as it reads it":
                lease = await store.acquire(Key("local", name))
                head = encode(decode(Head, lease.head))
                await store.commit(lease, Change(head, at), release=release)
            else:
                lease = await store.acquire(Key("local", name))
                await store.commit(lease, Change(head.encode(), at), release=release)
        print("done", flush=True)
    await store.close()


asyncio.run(main(sys.argv[1]))
