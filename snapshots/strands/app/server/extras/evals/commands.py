"""`agent cases add` and `agent replay`. Each imports its work late, so the others start quickly."""

import asyncio
import io
import logging
import re
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from ...cli.workers import take_process
from ...core.context import LOCAL_USER
from ...core.environment import load_env_file
from ...core.errors import StartupError
from ...core.owner import SERVER
from ...project import PROJECT
from ...stores.contract import Key

FOLDER = SERVER.parent / "tests" / "cases" if PROJECT.guest else Path("tests", "cases")
NO_CONSOLE = (
    "Cases are made of the steps that the extra `console` records, and this project lacks it. "
    f"Add it with `copier update`, or write a case by hand in {FOLDER}."
)
NO_STORE = "The memory store keeps sessions inside the server. Download the case from /console."
WARNING = "The conversation's text and files are about to enter your repository. Read it first."
commands = typer.Typer(no_args_is_help=True, help="Turn conversations into tests.")


def add_to(cli: typer.Typer) -> None:
    from .judging.commands import evaluate

    cli.add_typer(commands, name="cases", callback=load_env_file)
    cli.command()(replay)
    cli.command("eval")(evaluate)


@commands.command()
def add(
    session_id: str,
    name: Annotated[str, typer.Option(help="Of the new file, without .yaml")],
    user: Annotated[str, typer.Option(help="Whose session it is.")] = LOCAL_USER,
) -> None:
    """Save a recorded conversation as a case."""
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise typer.BadParameter("use letters, digits, dots and dashes", param_hint="--name")
    if not find_spec(".adding", __package__):
        raise SystemExit(NO_STORE if find_spec(".saving", __package__) else NO_CONSOLE)
    if (path := FOLDER / f"{name}.yaml").exists():
        raise SystemExit(f"{path} exists. Choose another name, or delete it first.")
    import_module(".adding", __package__).add_case(Key(user, session_id), path)
    typer.echo(f"Wrote {path}. {WARNING}")


def replay(
    names: Annotated[list[str] | None, typer.Argument(help="Default: every case")] = None,
    accept: Annotated[bool, typer.Option("--accept", help="Rewrite the cases.")] = False,
    run_tools: Annotated[bool, typer.Option("--run-tools", help="Run the real tools.")] = False,
    report: Annotated[Path | None, typer.Option(help="Also write the verdicts as JSON.")] = None,
) -> None:
    """Play the cases with no model, and show what it would now be sent. Exits with 1 if any differ."""
    from . import replaying
    from .files import CaseError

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
