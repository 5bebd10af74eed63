"""Every way to give create_app an agent, as the agents of one application."""

import asyncio
from contextlib import asynccontextmanager, contextmanager

from app.oracle import ran
from app.server import create_app, run_turn
from app.server.core.errors import StartupError


def ways(build):
    async def awaited():
        await asyncio.sleep(0)
        return build()

    @contextmanager
    def entered():
        yield build()

    @asynccontextmanager
    async def entered_async():
        await asyncio.sleep(0)
        yield build()

    @asynccontextmanager
    async def yielding_an_object():
        yield ready

    ready = build()
    return {
        "object": ready,
        "awaited": awaited,
        "entered": entered,
        "returned": lambda: entered_async(),
        "same-object": yielding_an_object,
    }


def add_scripts(app, build, **more):
    """Routes that do what a script would. `more` are things to give create_app, by name."""

    @asynccontextmanager
    async def connected():
        task = asyncio.current_task()
        ran("open")
        try:
            yield build()
        finally:
            ran("close" if asyncio.current_task() is task else "close in another task")

    async def nothing():
        return None

    given = {"connected": connected, "nothing": nothing, "number": 7, **more}

    @app.post("/script/{name}")
    async def script(name: str, prompts: list[str]):
        served = create_app(given[name])
        try:
            return [(await run_turn(served, each, session_id=name))["output"] for each in prompts]
        except StartupError as error:
            return str(error)
