"""Copied into a project, to hold a turn just before or just after its commit."""

import asyncio
from pathlib import Path

from app.server import Settings, load_settings, project
from app.server.stores.cache import Cache

Store = type(project.store(load_settings(Settings), Cache(0, 0)))
commit = Store.commit


async def halt_if_asked(moment, lease):
    """A session whose id is `<moment>:<file>` makes the file, if its folder exists, and hangs."""
    asked, _, file = lease.key.session_id.partition(":")
    if asked == moment and Path(file).parent.exists():
        Path(file).touch()
        await asyncio.Event().wait()


async def halting_commit(store, lease, change, *, release):
    if not release:  # the turn is only beginning
        return await commit(store, lease, change, release=release)
    await halt_if_asked("before", lease)
    await commit(store, lease, change, release=release)
    await halt_if_asked("after", lease)


Store.commit = halting_commit
