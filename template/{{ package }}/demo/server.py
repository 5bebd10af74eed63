"""Serves a script from a thread, in one provider's wire format."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from urllib.request import getproxies

import uvicorn
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from .conversation import RawReply, Script


@contextmanager
def scripted_model(script: Script, provider: str) -> Iterator[dict[str, str]]:
    """Yields the environment variables that point the provider's client at the script."""
    wire = import_module(f".wires.{provider.replace('-', '_')}", __package__)
    app = Starlette(
        routes=wire.routes(script),
        exception_handlers={
            RawReply: lambda request, reply: reply.write(request),
            # A cancelled turn hangs up on the model, which is no reason for a traceback.
            ClientDisconnect: lambda *_: Response(),
        },
    )
    config = uvicorn.Config(app, log_config=None, lifespan="off", timeout_keep_alive=600)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0), backlog=2048) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            direct = f"{getproxies().get('no', '')},127.0.0.1".lstrip(",")
            yield wire.environment(url) | {"NO_PROXY": direct, "no_proxy": direct}
        finally:
            server.should_exit = server.force_exit = True
            thread.join(5)
