"""`agent eval`."""

import asyncio
import logging
import os
import traceback
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ....cli.workers import take_process
from ....core.errors import StartupError
from ..commands import FOLDER

CANNOT_RUN = 2


def evaluate(
    names: Annotated[list[str] | None, Argument(help="Default: every case")] = None,
    repeat: Annotated[int, Option(min=1, help="Play each case this often.")] = 1,
    against: Annotated[str | None, Option(metavar="REF", help="Also play a git revision.")] = None,
    judge: Annotated[
        str | None, Option(metavar="PROVIDER:MODEL", help="Default: the agent's own model")
    ] = None,
    run_tool: Annotated[list[str] | None, Option(help="Run this tool for real.")] = None,
    concurrency: Annotated[int, Option(min=1, help="Cases at a time.")] = 4,
    json: Annotated[Path | None, Option(dir_okay=False, help="Write a report.")] = None,
    junit: Annotated[Path | None, Option(dir_okay=False, help="Write a JUnit report.")] = None,
    handover: Annotated[Path | None, Option(hidden=True)] = None,
) -> None:
    """Play the cases on the real model, and judge the answers.

    Exits with 1 for a wrong answer, 2 if it cannot run, and 3 if only a provider failed.
    """
    from ..files import CaseError, load_cases
    from . import reports, runs

    try:
        take_process()
        logging.disable(logging.INFO)
        if handover:
            return asyncio.run(runs.play_for_another(handover))
        if not (cases := load_cases(FOLDER, names or ())):
            raise CaseError(f"{FOLDER} has no case. Add one with: agent cases add ID --name NAME")
        for path in filter(None, (json, junit)):  # before any token is paid for
            path.parent.mkdir(parents=True, exist_ok=True)
            if not os.access(path if path.exists() else path.parent, os.W_OK):
                raise StartupError(f"{path} cannot be written.")
        order = runs.Order(
            cases={case.name: case for case in cases},
            repeat=repeat,
            concurrency=concurrency,
            run_tools=run_tool or [],
        )
        report = asyncio.run(runs.evaluate(order, against, judge))
        if json:
            json.write_text(report.model_dump_json(indent=2), "utf-8")
        if junit:
            junit.write_bytes(reports.junit(report.current))
    except (Exception, SystemExit) as error:  # Python's own 1 would mean a wrong answer
        is_told = isinstance(error, CaseError | StartupError | OSError | SystemExit)
        typer.echo(str(error) if is_told else traceback.format_exc(), err=True)
        raise typer.Exit(CANNOT_RUN) from None
    reports.show(report)
    raise typer.Exit(report.exit_code())
