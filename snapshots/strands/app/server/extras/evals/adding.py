"""The work of `agent cases add`, which needs the console's steps and a durable store."""

from pathlib import Path

from ...cli.sessions.commands import on_store, stored
from ...stores.contract import Key, Store
from ..console.expiry import configured_lifetime
from .saving import write_case


def add_case(key: Key, path: Path) -> None:
    async def work(store: Store) -> None:
        text = await write_case(await stored(store, key), configured_lifetime())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8", newline="\n")

    on_store(work)
