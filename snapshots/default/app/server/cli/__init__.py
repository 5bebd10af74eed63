"""The `agent` command."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from ..core.environment import load_env_file
from ..core.owner import PACKAGE, SERVER
from ..core.settings import Settings, load_settings
from ..project import PROJECT
from .workers import run, take_process

cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
if PROJECT.durable:
    _sessions = import_module(".sessions.commands", __name__).commands
    cli.add_typer(_sessions, name="sessions", callback=load_env_file)  # for the store's client
for _file in sorted(SERVER.glob("extras/*/commands.py")):
    import_module(f"..extras.{_file.parent.name}.commands", __name__).add_to(cli)


@cli.command()
def serve(
    demo: Annotated[bool, typer.Option("--demo", help="Use a scripted model: no key.")] = False,
    host: Annotated[str | None, typer.Option(help="Default: AGENT_HOST or 127.0.0.1")] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Default: PORT or 8080")
    ] = None,
    reload: Annotated[bool, typer.Option("--reload", help="Restart on code changes.")] = False,
    workers: Annotated[int | None, typer.Option(min=1, help="Needs a durable store.")] = None,
) -> None:
    """Start the server."""
    if (workers or 1) > 1 and not PROJECT.durable:
        raise typer.BadParameter("the memory store needs a single worker", param_hint="--workers")
    settings = take_process()
    if demo:
        from ...demo.offline import go_offline
        from ...demo.script import demo_script

        go_offline(demo_script)
        typer.echo("Demo mode: replies come from a script, not from a real model.", err=True)
    run(
        host=host or settings.host,
        port=settings.port if port is None else port,
        http=f"{PACKAGE}.server.web.connections:Connection",
        reload=reload,
        workers=workers,
        access_log=False,  # each turn logs a line of its own
        timeout_graceful_shutdown=int(settings.shutdown_seconds) + 3,
    )


@cli.command()
def chat(
    url: Annotated[str | None, typer.Option(help="Default: the local server")] = None,
    session: Annotated[str | None, typer.Option(help="Continue this session.")] = None,
    agent: Annotated[str | None, typer.Option(help="Default: the session's, or the first")] = None,
    key: Annotated[
        str | None, typer.Option(envvar=["AGENTSERVER_KEY", "AGENT_KEY"], help="API key or token")
    ] = None,
) -> None:
    """Talk to a running server from the terminal."""
    from .chat import Chat

    url = url or f"http://127.0.0.1:{load_settings(Settings).port}"
    sys.exit(Chat(url, session, key, agent).run())
