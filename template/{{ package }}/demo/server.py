"""Serves a script from a thread, in every provider's format."""

import socket
import threading
from collections.abc import Callable
from urllib.request import getproxies

import uvicorn
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from .conversation import RawReply, Script
from .wires import anthropic, azure_openai, bedrock, gemini, openai

PROVIDERS = {
    "openai": openai.environment,
    "azure-openai": azure_openai.environment,
    "anthropic": anthropic.environment,
    "bedrock": bedrock.environment,
    "gemini": gemini.environment,
}
UNKNOWN = "The scripted model does not know this API, so the request was not sent to its provider."


def routes(script: Script) -> list[Route]:
    chats = [
        route for wire in (openai, anthropic, gemini, bedrock) for route in wire.routes(script)
    ]
    return [*chats, Route("/{prefix:path}traces/ingest", lambda _: Response(), methods=["POST"])]


def start(script: Script) -> tuple[str, Callable[[], None]]:
    """Its address, and a way to stop it."""
    unknown = {"message": UNKNOWN, "error": {"message": UNKNOWN, "code": 404}}
    app = Starlette(
        routes=routes(script),
        exception_handlers={
            404: lambda *_: JSONResponse(unknown, 404),
            RawReply: lambda request, reply: reply.write(request),
            # A cancelled turn hangs up on the model, which is no reason for a traceback.
            ClientDisconnect: lambda *_: Response(),
        },
    )
    config = uvicorn.Config(app, log_config=None, lifespan="off", timeout_keep_alive=600)
    server = uvicorn.Server(config)
    listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    while thread.is_alive() and not server.started:  # or its first lines join the server's log
        thread.join(0.005)

    def stop() -> None:
        server.should_exit = server.force_exit = True
        thread.join(5)
        listener.close()

    return f"http://127.0.0.1:{listener.getsockname()[1]}", stop


def environment(provider: str, url: str) -> dict[str, str]:
    """The variables that point the provider's clients at the script."""
    direct = f"{getproxies().get('no', '')},127.0.0.1".lstrip(",")
    return PROVIDERS[provider](url) | {"NO_PROXY": direct, "no_proxy": direct}
