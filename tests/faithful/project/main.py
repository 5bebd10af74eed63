"""An app/main.py that serves each agent file under /<name>, with a database of its own."""

import os
import traceback
from contextlib import AsyncExitStack, asynccontextmanager
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

from fastapi import FastAPI

from app.server import create_app
from app.server.core.errors import StartupError

REFUSED, BROKEN = {}, {}


async def start(name, stack):
    module = import_module(f"app.faithful.{name}")
    settings = {"store_url": f"sqlite:///{Path.cwd()}/{name}.sessions.db"}
    settings |= getattr(module, "SETTINGS", {})
    # As variables, because extras read settings classes of their own.
    variables = {f"AGENT_{key.upper()}": str(value) for key, value in settings.items()}
    with patch.dict(os.environ, variables):
        served = create_app(module.build_agent, **getattr(module, "CREATE_APP", {}))
        if hasattr(module, "extend"):
            module.extend(served)
        await stack.enter_async_context(served.router.lifespan_context(served))
    app.mount(f"/{name}", served)


@asynccontextmanager
async def lifespan(_):
    async with AsyncExitStack() as stack:
        for name in os.environ["FAITHFUL_AGENTS"].split():
            try:
                await start(name, stack)
            except StartupError as error:
                REFUSED[name] = str(error)
            except (Exception, SystemExit):
                BROKEN[name] = traceback.format_exc()
        yield


app = FastAPI(lifespan=lifespan)


@app.get("/ping")
async def ping():
    return {"refused": REFUSED, "broken": BROKEN}
