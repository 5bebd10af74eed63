"""`agent cases add`, `agent replay` and `agent eval`, which come with the extra `evals`."""

import asyncio
import io
import logging
import re
import sys
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

from ..core.context import LOCAL_USER
from ..core.environment import load_env_file
from ..core.errors import StartupError
from ..core.owner import PACKAGE, SERVER
from ..project import PROJECT
from ..stores.contract import Key, Store, is_valid_id
from .workers import take_process

FOLDER = SERVER.parent / "tests" / "cases" if PROJECT.guest else Path("tests", "cases")
CONSOLE = f"{PACKAGE}.server.extras.console"
NO_CONSOLE = (
    "Cases are made of the steps that the extra `console` records, and this project lacks it. "
    f"Add it with `copier update`, or write a case by hand in {FOLDER}."
)
NO_STORE = "The memory store keeps sessions inside the server. Download the case from /console."
WARNING = "The conversation's text and files are about to enter your repository. Read it first."
commands = typer.Typer(no_args_is_help=True, help="Turn conversations into tests.")


def add_to(cli: typer.Typer) -> None:
    cli.add_typer(commands, name="cases", callback=load_env_file)
    cli.command()(replay)
    cli.command("eval")(import_module(".evals", __package__).evaluate)


@commands.command()
def add(
    session_id: str,
    name: Annotated[str, typer.Option(help="Of the new file, without .yaml")],
    user: Annotated[str, typer.Option(help="Whose session it is.")] = LOCAL_USER,
) -> None:
    """Save a recorded conversation as a case."""
    from ..extras.evals.saving import write_case

    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise typer.BadParameter("use letters, digits, dots and dashes", param_hint="--name")
    has_console = (SERVER / "extras/console/feature.py").exists()
    if not has_console or not PROJECT.durable:
        raise SystemExit(NO_STORE if has_console else NO_CONSOLE)
    if (path := FOLDER / f"{name}.yaml").exists():
        raise SystemExit(f"{path} exists. Choose another name, or delete it first.")
    stored: Any = import_module(".sessions.commands", __package__)
    lifetime = import_module(".expiry", CONSOLE).configured_lifetime()

    async def work(store: Store) -> None:
        key = Key(user, session_id)
        session = all(map(is_valid_id, key)) and await stored.sessions_in(store).find(key)
        if not session:
            raise stored.missing(key)
        read = partial(import_module(".reading", CONSOLE).for_a_case, session, lifetime)
        text = await write_case(session, read)
        FOLDER.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8", newline="\n")
        typer.echo(f"Wrote {path}. {WARNING}")

    stored.on_store(work)


def replay(
    names: Annotated[list[str] | None, typer.Argument(help="Default: every case")] = None,
    accept: Annotated[bool, typer.Option("--accept", help="Rewrite the cases.")] = False,
    run_tools: Annotated[bool, typer.Option("--run-tools", help="Run the real tools.")] = False,
    report: Annotated[Path | None, typer.Option(help="Also write the verdicts as JSON.")] = None,
) -> None:
    """Play the cases with no model, and show what it would now be sent. Exits with 1 if any differ."""
    from ..extras.evals import replaying
    from ..extras.evals.files import CaseError

    take_process()
    logging.disable(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe may have a legacy code page
    try:
        verdicts = asyncio.run(replaying.replay(FOLDER, names or (), accept, run_tools))
    except (CaseError, StartupError) as error:
        raise SystemExit(str(error)) from None
    if report:
        report.write_text(replaying.as_json(verdicts), "utf-8")
    replaying.show(verdicts)
    raise typer.Exit(any(verdict.fails for verdict in verdicts.values()))
