"""An application that made its agent before it imported the server, and then mounts that.

`own_runs.py` beside it has the `agent`, and `check(ask)`, which runs it as a route would.
"""

import asyncio

from fastapi import FastAPI
from own_runs import agent, check


async def main():
    from app.server import create_app, mount, run_turn

    mount(outer := FastAPI(), "/bot", app := create_app(agent))

    async def ask(prompt, **options):
        return (await run_turn(app, prompt, **options))["result"]

    async with outer.router.lifespan_context(outer):
        await check(ask)


asyncio.run(main())
