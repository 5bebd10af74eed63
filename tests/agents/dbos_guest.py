"""Run in a project with `jobs`: a team's own process, in which the server is mounted."""

import asyncio
import logging
import signal
import sys

import httpx2
from dbos import DBOS
from fastapi import FastAPI

from app.agent import build_agent
from app.server import create_app, mount
from app.server.core.errors import StartupError
from app.server.core.settings import Settings, load_settings
from app.server.stores.cache import Cache
from app.server.stores.memory.store import MemoryStore


def the_teams():
    root, loop = logging.getLogger(), asyncio.get_running_loop()
    logs = [*root.handlers], [*root.filters], root.level, logging.getLogger("dbos").propagate
    return logs, signal.getsignal(signal.SIGTERM), loop._default_executor


async def main(schedule):
    turns = asyncio.Queue()
    settings = load_settings(Settings)
    app = create_app(
        build_agent,
        store=MemoryStore(settings, Cache(100, 10**8)),
        before_turn=lambda turn: loop.call_soon_threadsafe(
            turns.put_nowait, (turn.user, turn.token, DBOS.workflow_id)
        ),
    )
    mount(outer := FastAPI(), "/bot", app)
    loop, before = asyncio.get_running_loop(), the_teams()
    transport = httpx2.ASGITransport(outer)
    async with (
        outer.router.lifespan_context(outer),
        httpx2.AsyncClient(transport=transport, base_url="http://127.0.0.1") as http,
    ):
        headers = {"X-User": "ana", "Authorization": "Bearer of-the-caller"}
        await http.post("/bot/schedules", json={"cron": schedule, "prompt": "hi"}, headers=headers)
        assert await asyncio.wait_for(turns.get(), 60) == ("ana", None, None)
        assert the_teams() == before
    DBOS(config={"name": "the-team", "system_database_url": "sqlite:///team.db"})
    DBOS.launch()
    try:
        async with outer.router.lifespan_context(outer):
            sys.exit("it took the team's DBOS")
    except StartupError as error:
        assert "a process of its own" in str(error)
    assert await asyncio.to_thread(DBOS.list_schedules) == []
    DBOS.destroy()


asyncio.run(main(sys.argv[1]))
